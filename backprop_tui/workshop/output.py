"""Output to a terminal that may stall or vanish."""

import io
from typing import Any


class Output(io.FileIO):
    """Standard output, which never raises.

    An error would end Textual's writer thread, and its event loop would then block for ever on
    the full queue, with nothing saved.
    """

    def __init__(self) -> None:
        super().__init__(1, "w", closefd=False)
        self.busy = False
        """A write has not returned yet."""

    def write(self, data: Any) -> int:
        self.busy = True
        try:
            return super().write(data)
        except OSError:
            return len(data)
        finally:
            self.busy = False

    def as_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedWriter(self), "utf-8", errors="replace")
