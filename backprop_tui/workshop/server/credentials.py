"""Names, seat codes, the room's passcode and the host's key."""

import secrets
import unicodedata
from pathlib import Path

import asyncssh

from backprop_tui.errors import InputError
from backprop_tui.storage import write_atomically

PASSCODE_VARIABLE = "BACKPROP_TUI_PASSCODE"
LONGEST_NAME = 24
NAME_FORM = (
    f"A name has 1 to {LONGEST_NAME} letters, digits, dots, dashes or underscores,"
    " and starts with a letter or a digit."
)
NAME_RULE = (
    "Press Ctrl+C, and join with a name of your own in place of NAME.\n"
    + NAME_FORM.replace(" and", "\nand")
)
# No 0, o, 1, i or l: a code is read from a screen, and copied by hand.
_CODE_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
_MACHINE_LOGINS = frozenset({
    "admin", "administrator", "azureuser", "codespace", "debian", "ec2-user", "guest", "jovyan",
    "kali", "lab", "labuser", "liveuser", "mobaxterm", "owner", "pi", "root", "student", "ubuntu",
    "user", "vagrant", "vscode",
})  # fmt: skip


def is_name(name: str) -> bool:
    return (
        len(name) <= LONGEST_NAME
        and fold(name) != "name"  # copied from the projector
        and name[:1].isalnum()
        and all(c in "._-" or unicodedata.category(c)[0] in "LMN" for c in name)
    )


def is_machine_login(name: str) -> bool:
    """A server is not told whether a name was typed, but these come with the machine."""
    return fold(name) in _MACHINE_LOGINS


def fold(name: str) -> str:
    """`Ada` and `ada` are one learner."""
    return unicodedata.normalize("NFKC", name).casefold()


def bare(name: str) -> str:
    """`Ada Lovelace` and `ada.lovelace` are written alike."""
    return "".join(c for c in fold(name) if unicodedata.category(c)[0] in "LMN")


def new_code() -> str:
    return "".join(secrets.choice(_CODE_ALPHABET) for _ in range(6))


def new_passcode() -> str:
    """Digits, which are the same on every keyboard, and can be drawn large."""
    return "-".join(f"{secrets.randbelow(1000):03}" for _ in range(3))


def is_code(guess: str, code: str) -> bool:
    return bool(code) and _same(guess.lower(), code)


def is_passcode(guess: str, passcode: str) -> bool:
    """The dashes in a passcode of digits are optional."""
    if (digits := passcode.replace("-", "")).isdigit():
        return _same(guess.replace("-", "").replace(" ", ""), digits)
    return _same(guess, passcode)


def _same(guess: str, secret: str) -> bool:
    # SSH normalizes a password in this way, but not an answer to a prompt.
    first, second = (unicodedata.normalize("NFKC", text).strip() for text in (guess, secret))
    return secrets.compare_digest(first.encode(), second.encode())


def host_key(path: Path) -> asyncssh.SSHKey:
    """The key in `path`, which is made on first use."""
    if not path.exists():
        write_atomically(path, asyncssh.generate_private_key("ssh-ed25519").export_private_key())
    path.chmod(0o600)
    try:
        return asyncssh.read_private_key(path)
    except asyncssh.KeyImportError as error:
        raise InputError(
            f"{path}: the host key is damaged ({error}). Restore it, or move it away to get a new"
            " one; ssh will then warn returning learners that the key has changed."
        ) from None
