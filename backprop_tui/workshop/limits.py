"""Every bound that keeps one guest from harming the room."""

import os

from msgspec import Struct, field

MEGABYTE = 1 << 20


class Limits(Struct, frozen=True, kw_only=True):
    """Times are in seconds, and sizes in bytes."""

    seats: int = 100
    """Learners connected at once."""
    names: int = 2000
    """Learners remembered, whether connected or not."""
    spare_logins: int = 30
    """An address may have this many more connections logging in than there are seats."""
    login_time: float = 120
    """Long enough to compare a fingerprint with the projector."""
    linger: float = 15
    """How long a connection may stay without a seat, once it has logged in."""
    guess_interval: float = 0.25
    """After a wrong guess, the next guess from that address waits this long."""
    guess_penalty: float = 1
    """The connection that guessed wrong waits this long for each of its wrong guesses."""
    keepalive: float = 15
    """A client that misses three of these is dead."""

    columns: int = 400
    rows: int = 150
    input_rate: int = 16_000
    """Bytes a second. Faster input is delayed, never dropped."""
    output_buffer: int = 128_000
    stall: float = 60
    """How long a client may leave its output buffer full."""

    memory: int = 768 * MEGABYTE
    """What a seat may add to the memory that it was forked with."""
    file_size: int = 64 * MEGABYTE
    runaway: float = 60
    """Processor time that a seat may spend without one turn of its event loop.

    Total time is not limited, so that an honest learner can train all day.
    """
    niceness: int = 10
    grace: float = 10
    """How long a seat has to save and quit before it is killed."""

    frames: float = field(default_factory=lambda: 50.0 * (os.cpu_count() or 1))
    """Frames a second for the whole server, shared among the seats that are playing."""
