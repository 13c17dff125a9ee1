"""The text models again, from torch.nn's own layers. This needs PyTorch, and none of the product.

Run it to renew the stored answers: python tests/text/torch_models.py
"""

import json
from pathlib import Path

import torch
from torch import nn

LETTERS, CONTEXT, WIDTH, HEADS, BLOCKS = 5, 4, 6, 3, 2
X = torch.tensor([[0, 3, 1, 4], [2, 2, 0, 1], [4, 0, 3, 3]])
Y = torch.tensor([[3, 1, 4, 2], [2, 0, 1, 1], [0, 3, 3, 0]])
REAL = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]])


def transformer():
    """The function from vectors to scores, and each weight as (tensor, the product's layout)."""
    letter, place = nn.Embedding(LETTERS, WIDTH), nn.Embedding(CONTEXT, WIDTH)
    head = nn.Linear(WIDTH, LETTERS, bias=False)
    weights = {"embedding": (letter.weight, None), "position": (place.weight, None)}
    layers = []
    for k in range(1, BLOCKS + 1):
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True
        )
        nn.init.zeros_(layer.linear2.bias)
        nn.init.normal_(layer.self_attn.in_proj_weight, std=0.7)
        for j, name in enumerate(("query", "key", "value")):
            rows = slice(j * WIDTH, (j + 1) * WIDTH)
            weights[f"{name}{k}"] = layer.self_attn.in_proj_weight, rows
        weights[f"out{k}"] = layer.self_attn.out_proj.weight, slice(None)
        weights[f"up{k}"] = layer.linear1.weight, slice(None)
        weights[f"bias{k}"] = layer.linear1.bias, None
        weights[f"down{k}"] = layer.linear2.weight, slice(None)
        layers.append(layer)
    weights["guess"] = head.weight, slice(None)
    mask, shares = nn.Transformer.generate_square_subsequent_mask(CONTEXT), []

    def forward(vectors):
        h = vectors + place.weight
        shares.clear()
        for layer in layers:
            x = layer.norm1(h)
            shares.append(layer.self_attn(x, x, x, attn_mask=mask, average_attn_weights=False)[1])
            h = layer(h, mask)
        return head(nn.functional.layer_norm(h, (WIDTH,)))

    return letter, forward, weights, shares


def lstm():
    letter, cell = nn.Embedding(LETTERS, WIDTH), nn.LSTM(WIDTH, WIDTH, batch_first=True)
    head = nn.Linear(WIDTH, LETTERS, bias=False)
    nn.init.zeros_(cell.bias_hh_l0)
    weights = {
        "embedding": (letter.weight, None),
        "entry": (cell.weight_ih_l0, slice(None)),
        "recurrent": (cell.weight_hh_l0, slice(None)),
        "bias": (cell.bias_ih_l0, None),
        "guess": (head.weight, slice(None)),
    }
    return letter, lambda vectors: head(cell(vectors)[0]), weights, []


def answers(make):
    torch.manual_seed(0)
    letter, forward, weights, shares = make()
    with torch.no_grad():  # so that they are short to write
        for tensor, _ in weights.values():
            tensor.copy_(tensor.round(decimals=2))

    def listed(take):
        return {
            name: (take(tensor) if rows is None else take(tensor)[rows].T).tolist()
            for name, (tensor, rows) in weights.items()
        }

    found = {"weights": listed(lambda tensor: tensor)}
    for form, labels in (("running", Y), ("list", Y.masked_fill(REAL == 0, -100))):
        for tensor, _ in weights.values():
            tensor.grad = None
        loss = nn.CrossEntropyLoss()(forward(letter(X)).transpose(1, 2), labels)
        loss.backward()
        found[form] = {"loss": loss.item(), "gradient": listed(lambda tensor: tensor.grad)}
    vectors = letter(X[:1]).detach().requires_grad_()
    scores = forward(vectors)[0, 2]
    nn.CrossEntropyLoss()(scores, Y[0, 2]).backward()
    found["third guess"] = {
        "chances": scores.softmax(0).tolist(),
        "lengths": vectors.grad[0].norm(dim=1).tolist(),
        "shares": [block[0].tolist() for block in shares],
    }
    return found


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    stored = {"torch": torch.__version__, "X": X.tolist(), "y": Y.tolist(), "real": REAL.tolist()}
    stored |= {"transformer": answers(transformer), "lstm": answers(lstm)}
    short = json.loads(json.dumps(stored), parse_float=lambda text: float(f"{float(text):.12g}"))
    path = Path(__file__).parents[1] / "cases" / "text.json"
    path.write_text(json.dumps(short, separators=(",", ":")) + "\n")
