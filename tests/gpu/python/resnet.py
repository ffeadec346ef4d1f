"""Training steps of ResNet-18. As a script: six of them, and the last loss."""

import torch
from torch import nn


def convolution(inputs, outputs, size, stride=1):
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """A block that widens its input also halves the image."""

    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, images):
        result = self.first(images).relu_()
        result = self.second(result)
        result += self.shortcut(images)
        return result.relu_()


def resnet18(classes):
    """It is defined here, since torchvision works with only one release of PyTorch."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes)]
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)


torch.manual_seed(0)
model = resnet18(10).cuda()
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
