"""How a command is found from the first word, and how its failure is told."""

import sys
from typing import Any

import click

from backprop_tui.errors import InputError
from backprop_tui.text import printable


class Commands(click.Group):
    """Anything that is not a command's name is the source for `open`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:2], "--help"]
        if not args or args[0] not in (*self.commands, "--help", "-h", "--version"):
            ctx.meta["first word"] = args[0] if args else ""
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):  # a pipe may be set to an encoding that has no ∂
            getattr(stream, "reconfigure", dict)(encoding="utf-8", errors="replace")
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, status = self._misspelt(ctx) or str(error), 2
        except click.UsageError as error:
            message, status = self._misspelt(ctx) or _usage(error), 2
        except KeyboardInterrupt:
            message, status = "interrupted.", 130
        except BrokenPipeError:
            raise  # click leaves quietly, as `| head` expects
        except OSError as error:
            message, status = f"{error.filename or 'output'}: {error.strerror or error}.", 1
        click.echo(f"backprop-tui: {printable(message)}", err=True)
        raise click.exceptions.Exit(status)

    def _misspelt(self, ctx: click.Context) -> str:
        """What to say if a source that failed to open was meant as a command."""
        from difflib import get_close_matches

        word = ctx.meta.get("first word", "")
        if not word.isalpha() or not (
            near := get_close_matches(word.lower(), self.commands, 1, 0.75)
        ):
            return ""
        from backprop_tui.scenario.library import built_in

        return (
            ""
            if word.lower() in built_in()
            else f"there is no command {word}. Did you mean {near[0]}?"
        )


def _usage(error: click.UsageError) -> str:
    """One line, like every other message, in place of click's four."""
    message = " ".join(error.format_message().split())[:300]
    message += "" if message.endswith((".", "?", "?)")) else "."
    if "extra argument" in message:
        message += " A formula or a path with spaces in it needs quotes."
    return f"{message} See {error.ctx.command_path if error.ctx else 'backprop-tui'} --help."
