"""Ways to one allocation that the interpreter runs in another way once they are warm."""

import sys

from driver import allocate, cuda


def use(*_):
    cuda.cuMemFree_v2(allocate() or sys.exit(1))


class Layer:
    def __init__(self):
        use()

    def __getitem__(self, _):
        use()

    def __call__(self, depth):
        return self(depth - 1) if depth else use()

    @property
    def size(self):
        use()

    def __len__(self):
        return use() or 0


def batches():
    yield use()


def step(number):
    layer = Layer()
    layer[0], layer.size, len(layer)
    sorted([0], key=use)
    for _ in batches():
        layer(1 + number % 20)


for number in range(200):
    step(number)
print("done")
