"""Convolutional networks in torch.nn, written from the manual and not from the exported code.

Run by a Python that has PyTorch, it prints `tests/cases/convolutions.jsonl`:

    PYTHON tests/pictures/torch_models.py > tests/cases/convolutions.jsonl
"""

import json

import numpy as np

CASES = {
    "usual": {"picture": [8, 8], "model": {"filters": [3, 4], "hidden": [5]}},
    "odd sides": {
        "picture": [9, 11],
        "model": {
            "filters": [2, 3], "window": 5, "pooling": "average", "activation": "tanh",
            "hidden": [],
        },
    },
    "anywhere": {
        "picture": [6, 7],
        "model": {"filters": [3, 2], "pooling": "none", "anywhere": True, "hidden": [], "l1": 0.01},
    },
}  # fmt: skip
ROWS, CLASSES = 9, 3


def table(height, width):
    """Labels, and pixels from 0 to 255. Each picture has a blank corner, in which windows tie."""
    k = np.arange(ROWS * height * width).reshape(ROWS, height, width)
    pixels = (k * k * 31 + k * 17) % 251 * 1.0
    pixels[:, :4, :4], pixels[0, -1, -1] = 0, 255
    return np.arange(ROWS) % CLASSES, pixels


def start(name, shape):
    """The weights at which the gradient is taken, in the product's own layout."""
    k = np.arange(np.prod(shape)).reshape(shape)
    return 0.1 + 0.5 * np.sin(1.7 * k * k + sum(name.encode()))


def _layers(nn, model, height, width):
    bend = nn.Tanh if model.get("activation") == "tanh" else nn.ReLU
    pool = {"max": nn.MaxPool2d, "average": nn.AvgPool2d}.get(model.get("pooling", "max"))
    layers, channels = [], 1
    for filters in model["filters"]:
        layers += [nn.Conv2d(channels, filters, model.get("window", 3), padding="same"), bend()]
        channels = filters
        if pool:
            layers.append(pool(2))
            height, width = height // 2, width // 2
    if model.get("anywhere"):
        layers.append(nn.AdaptiveMaxPool2d(1))
        height = width = 1
    layers, inputs = [*layers, nn.Flatten()], channels * height * width
    for units in model["hidden"]:
        layers, inputs = [*layers, nn.Linear(inputs, units), bend()], units
    return [*layers, nn.Linear(inputs, CLASSES)]


def _answer(torch, picture, model):
    nn = torch.nn
    network, named = nn.Sequential(*_layers(nn, model, *picture)).double(), {}
    for kind, weight, bias in ((nn.Conv2d, "K", "c"), (nn.Linear, "W", "b")):
        for k, layer in enumerate((x for x in network if isinstance(x, kind)), 1):
            named |= {f"{weight}{k}": layer.weight, f"{bias}{k}": layer.bias}

    def turned(name, array):
        return array.T if name[0] == "W" else array

    for name, weights in named.items():
        values = start(name, tuple(turned(name, weights).shape))
        weights.data = torch.tensor(turned(name, values)).contiguous()
    labels, pixels = table(*picture)
    loss = nn.CrossEntropyLoss()(network(torch.tensor(pixels[:, None] / 255)), torch.tensor(labels))
    loss = loss + model.get("l1", 0) * sum(x.abs().sum() for k, x in named.items() if k[0] in "KW")
    loss.backward()
    return {
        "loss": loss.item(),
        "gradient": {k: turned(k, x.grad).tolist() for k, x in named.items()},
    }


if __name__ == "__main__":
    import torch

    for case, keys in CASES.items():
        print(json.dumps({"case": case, "torch": torch.__version__, **_answer(torch, **keys)}))
