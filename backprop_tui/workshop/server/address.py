"""The address to put on the projector, when the server listens on all of them."""

import fcntl
import ipaddress
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

_GET_ADDRESS = 0xC0206921 if sys.platform == "darwin" else 0x8915  # SIOCGIFADDR


def own_address() -> str:
    """The IPv4 address of the likeliest interface, or else this machine's name."""
    names = _default_routes() + [name for _, name in socket.if_nameindex()]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for name in names:
            with suppress(OSError):
                reply = fcntl.ioctl(handle, _GET_ADDRESS, struct.pack("256s", name.encode()))
                address = ipaddress.IPv4Address(reply[20:24])
                if not (address.is_loopback or address.is_link_local):
                    return str(address)
    return socket.gethostname()


def _default_routes() -> list[str]:
    """Linux only. It keeps a container bridge from being taken for the room's network."""
    with suppress(OSError):
        routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()]
        return [route[0] for route in routes if route[1] == "00000000"]
    return []
