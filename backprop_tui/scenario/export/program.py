"""The file of an exported program: its heading, and its numbers."""

import base64
import re
import textwrap
import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.scenario.export.source import literal
from backprop_tui.text import printable

_MOST_LISTED = 2000
_UNPACK = '''\
def unpack(text, kind):
    """Numbers that are too many to list, exactly as the playground had them."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).astype(float)\
'''
_TORCH = "import torch\n{}\ntorch.set_default_dtype(torch.float64)"


def indented(lines: Iterable[str], depth: int = 1) -> str:
    return textwrap.indent("\n".join(lines), "    " * depth)


def comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in printable(text).split("\n"))


def assemble(summary: str, words: str, torch: bool, parts: Iterable[str]) -> str:
    """The whole file. The `words` are a comment, below the lines that may set an encoding."""
    kept, modules = [part for part in parts if part], ["itertools", "json", "math"]
    if packed := [k for k, part in enumerate(kept) if 'unpack("""' in part]:
        kept.insert(packed[0], _UNPACK)
        modules = ["base64", *modules, "zlib"]
    body, libraries = "\n\n\n".join(kept), "import numpy as np"
    if re.search(r"^SAVED = load_file\(", body, re.MULTILINE):
        libraries += "\nfrom safetensors.numpy import load_file"
    if torch:
        functional = "import torch.nn.functional as F\n" if re.search(r"\bF\.", body) else ""
        libraries += f"\n{_TORCH.format(functional)}"
    heading = [
        f'"""{summary}\n\nIt prints the loss and gradient, trains, and prints the result.\n"""',
        comment(words),
        "\n".join(f"import {module}" for module in modules),
        libraries,
    ]
    return "\n\n".join(heading) + f"\n\n{body}\n"


def table(name: str, values: Mapping[str, Value]) -> str:
    """The definition of a dictionary of numbers and arrays."""
    write = _packed if sum(map(np.size, values.values())) > _MOST_LISTED else _listed

    def entry(x: Value) -> str:
        if not np.ndim(x):
            return literal(x)
        return write(np.ravel(x)) + (f".reshape{np.shape(x)}" if np.ndim(x) > 1 else "")

    rows = "".join(f"\n    {key!r}: {entry(x)}," for key, x in values.items())
    return f"{name} = {{{rows}\n}}" if rows else f"{name} = {{}}"


def _listed(flat: Array) -> str:
    lines = textwrap.wrap(", ".join(map(literal, flat)), 88, break_on_hyphens=False)
    short = len(lines) == 1 and len(lines[0]) < 60
    return f"np.array([{lines[0]}])" if short else f"np.array([\n{indented(lines, 2)}\n    ])"


def _packed(flat: Array) -> str:
    small = not np.signbit(flat).any() and (flat < 256).all() and (flat % 1 == 0).all()
    kind = "u1" if small else "<f8"  # words and labels take a byte each
    text = base64.encodebytes(zlib.compress(flat.astype(kind).tobytes(), 1)).decode()
    return f'unpack("""\n{text}""", "{kind}")'
