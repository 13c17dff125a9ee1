"""Frames as a GIF. One table of colors serves them all, so that only what changes is stored."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_EXACT, _OTHERS = 127, 128
"""The commonest colors are kept as they are, and the others spread over all the rest."""


def _table(frames: Sequence[Image.Image]) -> NDArray[np.int32]:
    some = [frames[k] for k in (0, len(frames) // 3, -1)]
    strip = Image.fromarray(np.vstack([np.asarray(frame) for frame in some]))
    counted = sorted(strip.getcolors(strip.width * strip.height) or [], reverse=True)
    spread = strip.quantize(_OTHERS, Image.Quantize.MAXCOVERAGE).getpalette() or []
    colors = [*(color for _, color in counted[:_EXACT]), *np.reshape(spread, (-1, 3)).tolist()]
    return np.unique(np.array(colors, np.int32), axis=0)


def _indexed(frame: Image.Image, table: NDArray[np.int32]) -> Image.Image:
    """Pillow's own look-up drops two bits a channel, which tints white and every flat ground."""
    codes = np.asarray(frame.convert("RGBX")).view("<u4")[..., 0]
    known = np.unique(codes)
    colors = known.view(np.uint8).reshape(-1, 4)[:, :3].astype(np.int32)
    nearest = ((table * table).sum(axis=1) - 2 * colors @ table.T).argmin(axis=1)
    image = Image.fromarray(nearest.astype(np.uint8)[known.searchsorted(codes)])
    image.putpalette(table.astype(np.uint8).tobytes())
    return image


def gif(frames: Sequence[Image.Image], milliseconds: Sequence[int]) -> bytes:
    table, file = _table(frames), io.BytesIO()
    first, *rest = (_indexed(frame, table) for frame in frames)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=[*milliseconds], loop=0)
    return file.getvalue()
