"""Compares the matches of @poolAlloc with PyTorch's own count."""

import torch

import cufaultinj


def allocations():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


def assert_matches_every_allocation(step, at_least):
    """The first step also makes the libraries' workspaces, and the second finds a warm cache."""
    for _ in range(2):
        before = allocations()
        with (
            cufaultinj.set_rule("@poolAlloc", percent=0) as both,
            cufaultinj.set_rule("pool:torch-pinned", percent=0) as pinned,
        ):
            step()
        made = allocations() - before
        print(f"{made} allocations; {both.matched} matches, of which {pinned.matched} are pinned")
        assert both.matched - pinned.matched == made
        assert made >= at_least
