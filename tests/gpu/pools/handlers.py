"""Ten ordinary tests of code with a bug in its `except OutOfMemoryError` block.

Each test runs with the bug planted and with it mended, and passes either way until memory runs
out. Its name begins with the verdict that the bug deserves. test_handlers.py sweeps them.
"""

import os

import pytest
import torch
from torch import OutOfMemoryError
from torch.testing import assert_close

TINY, LARGE = 4, 4 << 20
IN_FLIGHT, ERRORS = [], []


@pytest.fixture(params=[False, True], ids=["planted", "mended"])
def is_mended(request):
    return request.param


def filled(length, value=1.0):
    return torch.full((length,), value, device="cuda")


def assert_filled(tensor, value):
    assert_close(tensor[-TINY:].cpu(), torch.full((TINY,), value))


class TestTiny:
    def test_wrong_when_a_retry_adds_twice(self, is_mended):
        total = filled(TINY)
        try:
            total += 1
            doubled = total * 2
        except OutOfMemoryError:
            if not is_mended:
                total += 1
            doubled = total * 2
        assert_filled(doubled, 4.0)

    def test_wrong_when_a_skipped_batch_is_counted(self, is_mended):
        total, batches = filled(TINY, 0.0), 3
        for _ in range(3):
            try:
                total += filled(TINY)
            except OutOfMemoryError:
                if is_mended:
                    batches -= 1
                if batches == 0:
                    raise
        assert_filled(total.div_(batches), 1.0)

    def test_wrong_when_the_fallback_forgets_the_scale(self, is_mended):
        values = filled(TINY, 3.0)
        try:
            scaled = values * 0.5
        except OutOfMemoryError:
            scaled = values.cpu() * (0.5 if is_mended else 1)
        assert_filled(scaled, 1.5)

    def test_leaked_when_a_failed_request_stays_listed(self, is_mended):
        IN_FLIGHT.append(torch.ones(TINY, device="cuda"))  # This leaks.
        try:
            answer = IN_FLIGHT[-1] + 1
        except OutOfMemoryError:
            if is_mended:
                IN_FLIGHT.pop()
            raise
        IN_FLIGHT.pop()
        assert_filled(answer, 2.0)

    def test_leaked_when_the_exception_is_kept(self, is_mended):
        values = torch.ones(TINY, device="cuda")  # This leaks.
        try:
            answer = values + 1
        except OutOfMemoryError as error:
            # An exception holds the variables of each frame that it has passed through.
            ERRORS.append(str(error) if is_mended else error)
            answer = values.cpu() + 1
        assert_filled(answer, 2.0)


class TestLarge:
    def test_wrong_when_halves_are_added_and_not_averaged(self, is_mended):
        batch = filled(LARGE, 2.0)
        try:
            loss = batch.square().mean()
        except OutOfMemoryError:
            loss = sum(half.square().mean() for half in batch.chunk(2)) / (2 if is_mended else 1)
        assert loss.item() == pytest.approx(4)

    def test_wrong_when_a_retry_keeps_the_gradients(self, is_mended):
        weights = filled(LARGE).requires_grad_()

        def accumulate():
            (weights * 2).sum().backward()
            (weights * 3).sum().backward()

        try:
            accumulate()
        except OutOfMemoryError:
            if is_mended:
                weights.grad = None
            accumulate()
        assert_filled(weights.grad, 5.0)

    def test_wrong_when_the_last_result_is_given_again(self, is_mended):
        result = filled(LARGE)
        try:
            result = result + 1
        except OutOfMemoryError:
            if is_mended:
                result += 1
        assert_filled(result, 2.0)

    def test_leaked_when_the_fallback_keeps_its_scratch(self, is_mended):
        IN_FLIGHT.append(torch.ones(LARGE, device="cuda"))  # This leaks.
        try:
            answer = IN_FLIGHT[-1] * 2
            IN_FLIGHT.pop()
        except OutOfMemoryError:
            answer = (IN_FLIGHT.pop() if is_mended else IN_FLIGHT[-1]).mul_(2)
        assert_filled(answer, 2.0)

    def test_crashed_when_the_handler_aborts(self, is_mended):
        try:
            values = filled(LARGE)
        except OutOfMemoryError:
            if not is_mended:
                os.abort()
            values = filled(LARGE)
        assert_filled(values, 1.0)
