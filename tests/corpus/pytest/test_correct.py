"""Correct tests, in the shapes that real projects have. `--cuda-sweep` must pass each of them."""

import threading
import traceback

import cuda

plans = {}


def sort():
    if not cuda.can_allocate():
        raise MemoryError("std::bad_alloc")


def test_a_decorator_quotes_an_error_that_does_not_name_cuda():
    try:
        sort()
        return
    except MemoryError:
        text = traceback.format_exc()
    raise AssertionError(f"Only the GPU raises\n\n{text}")


def test_a_helper_catches_the_error_and_asserts_that_there_was_none():
    error = None
    try:
        sort()
    except MemoryError as caught:
        error = caught
    assert error is None


def test_a_cache_holds_a_fallback_until_the_next_run():
    if "fft" in plans:
        cuda.free(plans.pop("fft"))
    try:
        plans["fft"] = cuda.alloc(4096)
    except cuda.Error:
        plans["fft"] = cuda.alloc(256)


def test_a_thread_collects_its_error():
    errors = []

    def work():
        try:
            sort()
        except MemoryError as error:
            errors.append(error)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert len(errors) == 0


def test_a_mapping_raises_its_own_error_from_the_injected_one():
    try:
        sort()
    except MemoryError as error:
        raise KeyError("weights") from error
