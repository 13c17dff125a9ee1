"""Attention's query, keys and scores, which its program folds into one product for speed."""

from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.sentences.reading import Reading


class Match(NamedTuple):
    query: Array
    """The last word's."""
    keys: Array
    scores: Array


@np.errstate(all="ignore")
def match(numbers: Reading) -> Match | None:
    """None unless the softmax of these scores is the program's own `shares`."""
    weights, values = numbers.parameters, numbers.values
    words = values.get("x", values.get("vectors"))
    if words is None or "shares" not in values or not {"query", "key"} <= weights.keys():
        return None
    try:
        query = words[-1] @ weights["query"] + weights.get("query_bias", 0)
        keys = words @ weights["key"]
        scores = keys @ query / np.sqrt(len(query))
    except (ValueError, TypeError):  # a program of one's own has given these names other shapes
        return None
    powers = np.exp(scores - scores.max())
    shares = (powers / powers.sum())[:, None]
    return Match(query, keys, scores) if np.allclose(shares, values["shares"], atol=1e-9) else None
