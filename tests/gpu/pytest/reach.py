"""Planted bugs that only a new process comes to, and a handler for coverage to show as entered."""

import functools

import torch
import torch.multiprocessing


@functools.cache
def table():
    try:
        return torch.full((8,), 42, device="cuda")
    except torch.OutOfMemoryError:
        return torch.zeros(8)


def test_first_use():
    assert table().cpu()[0] == 42


def total():
    try:
        ones = torch.ones(8, device="cuda")
    except torch.OutOfMemoryError:
        ones = torch.ones(8)  # entered
    return ones.cpu().sum()


def test_handler():
    assert total() == 8


def rank(_, result):
    result[0] = table().cpu()[0]


def test_spawn():
    result = torch.zeros(1).share_memory_()
    torch.multiprocessing.spawn(rank, (result,))
    assert result[0] == 42
