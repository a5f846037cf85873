"""The `amrstats` command: arguments in, calls out."""

import errno
import io
import pkgutil
import signal
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module

import typer

from amrstats.cli import commands
from amrstats.cli.remedies import REMEDIES
from amrstats.errors import DataWarning, InputError, Message

# Plain help: drawing it with rich takes longer than all the rest of starting up.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("amrstats"))
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Statistics for antimicrobial resistance."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


def _show_note(message: Warning | str, *_: object, **__: object) -> None:
    text = message.args[0] if isinstance(message, DataWarning) else str(message)
    print(f"Note: {Message.of(text).worded(REMEDIES)}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input, or a lack of disk or memory, exits with 2, and Ctrl-C with 130."""
    # A label that the terminal's code page lacks is no reason to fail.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with warnings.catch_warnings(), _stopping():
        warnings.simplefilter("default", DataWarning)
        warnings.showwarning = _show_note
        try:
            app(arguments, prog_name="amrstats")
        except (InputError, OSError, MemoryError, BrokenExecutor) as error:
            print(f"Error: {_explained(error)}", file=sys.stderr)
            sys.exit(2)


def _explained(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.message.worded(REMEDIES)
    if isinstance(error, MemoryError | BrokenExecutor):
        cause = "Memory ran out" if isinstance(error, MemoryError) else "A worker process died"
        return f"{cause}. Earlier output is unchanged. Use fewer --jobs, rows or columns."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"There is no room on the disk ({error.strerror}). Earlier output is unchanged. "
            "Free some space, or choose another --out."
        )
    return str(error)


@contextmanager
def _stopping() -> Iterator[None]:
    """Treat a polite kill as Ctrl-C, so that both tidy up, and say that the command stopped."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except BaseException as error:
        # Compiled libraries turn an interruption into errors of their own.
        if not received or (isinstance(error, SystemExit) and not error.code):
            raise
        print("Stopped. No file was left half written.", file=sys.stderr)
        sys.exit(128 + received[0])
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
