"""Training steps of ResNet-18. As a script: six of them, and the last loss."""

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.resnet18(num_classes=10).cuda()
images, labels = torch.randn(16, 3, 64, 64), torch.randint(10, (16,))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)


def step():
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images.cuda()), labels.cuda())
    loss.backward()
    optimizer.step()
    return loss.item()


if __name__ == "__main__":
    print(f"loss {[step() for _ in range(6)][-1]:.2f}")
