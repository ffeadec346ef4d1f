"""A gradient scaler must skip the step in which one product had a NaN, and no other."""

import torch

import cufaultinj

model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh(), torch.nn.Linear(64, 8)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scaler = torch.amp.GradScaler(init_scale=128.0)


def step_is_taken() -> bool:
    before = [value.clone() for value in model.parameters()]
    optimizer.zero_grad()
    with torch.autocast("cuda", dtype=torch.float16):
        loss = model(torch.randn(32, 64, device="cuda")).square().mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    return not all(map(torch.equal, before, model.parameters()))


assert step_is_taken() and scaler.get_scale() == 128

with cufaultinj.fault("@blas", fault="corrupt", value="nan", times=1):
    assert not step_is_taken()
assert scaler.get_scale() == 64
print("the scaler skipped the step")

assert step_is_taken()
assert all(value.isfinite().all() for value in model.parameters())
