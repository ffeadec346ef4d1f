"""What a sweep makes of a body's value. The frameworks' cases run where those are installed."""

import collections
import dataclasses
import datetime
import itertools
import math
import os
import random
from contextlib import suppress

import cuda
import pytest

import cufaultinj

# Before a sweep loads the stand-in's CUPTI, with which PyTorch cannot link.
with suppress(ImportError):
    __import__("torch")

ON_GPU = os.getenv("CUFAULTINJ_TEST_BACKEND") == "gpu"
Pair = collections.namedtuple("Pair", "loss steps")


@dataclasses.dataclass
class Result:
    weights: object


def judged(clean, faulty, **options):
    """The first run, of a body that returns one value without a fault and another with one."""

    def body():
        value = clean if cuda.can_allocate(12345) else faulty
        return value() if type(value).__name__ == "function" else value

    try:
        return cufaultinj.sweep(body, min_bytes=12345, max_bytes=12345, **options).runs[0]
    except cufaultinj.SweepFailed as failure:
        return failure.report.runs[0]


def assert_differs(clean, faulty, shown):
    assert judged(clean, clean).verdict == "recovered"
    run = judged(clean, faulty)
    assert run.verdict == "wrong"
    assert shown in (run.difference["got"] or run.difference["expected"])


def wave(noise=0.0):
    """It crosses zero, where a small error is a large part of the element."""
    draw = random.Random(1)
    return [math.sin(at * math.pi / 50) + draw.gauss(0, noise) for at in range(5000)]


def changed(numbers, at, number):
    return [*numbers[:at], number, *numbers[at + 1 :]]


@pytest.mark.parametrize(
    ("clean", "faulty"),
    [
        (1.0, 1.0006),
        ({"a": 1, 2: {3, "x"}}, {2: {"x", 3}, "a": 1}),
        (wave(), wave(noise=4e-4)),
        (changed(wave(), 7, math.nan), changed(wave(noise=1e-6), 7, math.nan)),
        (1 + 2j, 1.0001 + 2j),
    ],
)
def test_rounding_and_the_order_of_keys_do_not_matter(clean, faulty):
    assert judged(clean, faulty).verdict == "recovered"


@pytest.mark.parametrize(
    ("clean", "faulty", "shown"),
    [
        (1_000_000, 1_000_001, "value = 1000001"),
        (1, None, "value = None"),
        (Pair(0.5, 3), Pair(0.51, 3), "value.loss = 0.51"),
        ([Result({"w": "a"})], [Result({"w": "b"})], "value.0.weights.w = 'b'"),
        ([1], [], "(empty)"),
        (datetime.date(2020, 1, 1), datetime.date(2020, 1, 2), "2020, 1, 2"),
        (b"abc", b"abd", "value[2] = 100"),
        (wave(), changed(wave(), 4000, 0.05), "value[4000] = 0.05"),
        (wave(), changed(wave(), 9, math.nan), "value[9] = NaN"),
        (wave(), [it * 1.003 for it in wave()], "value["),
        (wave(), wave()[1:], "of shape [4999]"),
        ([-1e9, *wave()], [-1e9, *changed(wave(), 0, 0.5)], "value[1] = 0.5"),
        ([it * 1e-12 for it in wave()], [0.0] * 5000, " = 0.0"),
    ],
)
def test_a_difference_is_named(clean, faulty, shown):
    assert_differs(clean, faulty, shown)


def test_rtol_holds_for_arrays():
    assert judged(wave(), wave(noise=0.01), rtol=0.05).verdict == "recovered"
    assert judged(wave(), wave(noise=1e-9), rtol=0).verdict == "wrong"


def test_what_cannot_be_compared_is_unchecked():
    circle = []
    circle.append(circle)
    draw = random.Random()

    def varies():
        return {"steps": 1, "noise": [draw.random() for _ in range(100)]}

    class Table:
        def __iter__(self):
            return iter(["column"])

    for value in (
        object(),
        [1, cuda],
        Table(),
        {object()},
        circle,
        lambda: [draw.random(), draw.random()],
        varies,
    ):
        assert judged(value, value).verdict == "unchecked"
    assert "value.noise" in judged(varies, varies).reason


def test_an_endless_value_is_given_up(monkeypatch):
    monkeypatch.setattr("cufaultinj._values._MAX_LEAVES", 100)
    assert judged(itertools.count(), itertools.count()).verdict == "unchecked"


def test_numpy():
    numpy = pytest.importorskip("numpy")
    grid = numpy.arange(6).reshape(2, 3)
    other = numpy.where(grid == 3, -3, grid)
    for dtype in ("i1", ">i4", "i8", "f2", "f4", "g", "c8"):
        assert_differs(grid.astype(dtype).T, other.astype(dtype).T, "value[0, 1")
    assert_differs(grid, other, "value[1, 0] = -3")
    assert_differs(grid > 0, other > 0, "value[1, 0] = 0")
    assert_differs(numpy.float32(1), numpy.float32(2), "value = 2.0")
    assert_differs(grid.astype("f4"), grid.astype("f8"), "float64 of shape [2, 3]")
    assert_differs(numpy.array(["a", "b"]), numpy.array(["a", "c"]), "value.1 = 'c'")
    assert_differs(numpy.zeros(2, "i4,f4"), numpy.ones(2, "i4,f4"), "value.f0[0] = 1")
    assert_differs(numpy.ma.masked_less(grid, 1), numpy.ma.masked_less(grid, 0), "value.data")
    assert_differs(numpy.zeros((0, 2)), numpy.zeros((0, 3)), "[0, 3]")
    assert judged(numpy.float16(1), numpy.float16(1.001)).verdict == "recovered"


def test_a_large_array_gives_a_short_report():
    numpy = pytest.importorskip("numpy")
    large = numpy.ones(5_000_000, "f4")
    run = judged(large, numpy.append(large[1:], numpy.float32(2)))
    assert run.difference["got"] == "value[4999999] = 2.0"


def test_torch():
    torch = pytest.importorskip("torch")
    grid = torch.arange(6.0).reshape(2, 3).to("cuda" if ON_GPU else "cpu")
    other = torch.where(grid == 3, 7, grid)
    for dtype in (torch.uint8, torch.int64, torch.bfloat16, torch.float8_e4m3fn, torch.complex64):
        assert_differs(grid.to(dtype).T, other.to(dtype).T, "value[0, 1")
    assert_differs(grid == 3, other == 3, "value[1, 0] = 0")
    assert_differs(grid.to_sparse_csr(), other.to_sparse_csr(), "value.data[2] = 7.0")
    assert_differs(grid.clone().requires_grad_().sum(), other.sum(), "value = 19.0")
    assert_differs(torch.nn.Linear(1, 1), torch.nn.Linear(1, 1), "value.bias[0]")
    assert_differs({grid: 1}, {other: 1}, "value.0.0[1, 0] = 7.0")
    assert_differs([grid[:0], grid.dtype], [grid[:0], torch.int8], "torch.int8")
    one = torch.ones(1, dtype=torch.bfloat16)
    assert judged(one, one + 2**-7).verdict == "recovered"
    assert judged(one.to("meta"), one.to("meta")).verdict == "unchecked"


def test_jax_and_scipy():
    arrays, sparse = pytest.importorskip("jax.numpy"), pytest.importorskip("scipy.sparse")
    one = arrays.ones(3, "bfloat16")
    assert_differs(Result(one), Result(one * 2), "value.weights[0] = 2.0")
    assert judged(one, one + 2**-7).verdict == "recovered"
    assert_differs(sparse.csr_array([[0, 1.0]]), sparse.csr_array([[1.0, 0]]), "value.col[0] = 0")
