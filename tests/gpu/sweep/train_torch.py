"""100 steps of a small training loop."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)).cuda()
weights = list(model.parameters())
for _ in range(100):
    batch = torch.randn(16, 32).cuda()
    loss = torch.nn.functional.mse_loss(model(batch), batch.sum(dim=1, keepdim=True))
    loss.backward()
    with torch.no_grad():
        for weight in weights:
            weight -= 0.01 * weight.grad
            weight.grad = None
    last = loss.item()
print(f"loss {last:.4f}")
