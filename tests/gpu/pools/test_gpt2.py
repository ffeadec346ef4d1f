"""A step of a small GPT-2 adds to its key-value cache, so it must not simply be tried again."""

import sys

import torch
from checks import count
from counters import assert_matches_every_allocation
from sweeps import finds, passes

# Transformers imports these if they are installed, and each works with only one PyTorch.
sys.modules.update(torchvision=None, torchaudio=None)

from transformers import GPT2Config, GPT2LMHeadModel  # noqa: E402

torch.manual_seed(0)
CONFIG = GPT2Config(n_layer=2, n_embd=64, n_head=4, vocab_size=128, bos_token_id=0, eos_token_id=0)
MODEL = GPT2LMHeadModel(CONFIG).cuda().eval().requires_grad_(False)
PROMPT, TOKEN = torch.randint(128, (1, 8)).cuda(), torch.randint(128, (1, 1)).cuda()


def new_cache():
    return MODEL(PROMPT, use_cache=True).past_key_values


def step(cache):
    return MODEL(TOKEN, past_key_values=cache, use_cache=True).logits


def retries_with_the_same_cache(cache):
    try:
        return step(cache)
    except torch.OutOfMemoryError:
        return step(cache)


def retries_with_a_new_cache(cache):
    try:
        return step(cache)
    except torch.OutOfMemoryError:
        return step(new_cache())


def test_every_allocation_is_a_match():
    assert_matches_every_allocation(lambda: step(new_cache()), at_least=50)


def test_a_default_sweep_finds_the_wrong_result():
    findings = finds(retries_with_the_same_cache, setup=new_cache)
    assert {(it.verdict, it.call, it.burst) for it in findings} == {("wrong", "pool:torch", 1)}
    assert len(findings) >= 5


def test_most_of_the_allocations_lead_to_it():
    cache = new_cache()
    allocations = count("pool:torch", lambda: step(cache))
    findings = finds(retries_with_the_same_cache, setup=new_cache, every_call=True)
    print(f"{len(findings)} findings in {allocations} allocations")
    assert len(findings) > allocations / 2


def test_the_mended_step_passes():
    assert passes(retries_with_a_new_cache, setup=new_cache) == {"recovered", "reported"}
