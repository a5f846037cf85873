"""The `amrstats` command: arguments in, calls out."""

import pkgutil
import sys
import warnings
from importlib import import_module

import typer

from amrstats.cli import commands
from amrstats.errors import DataWarning, InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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
    print(f"Note: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input, or a file that cannot be read or written, exits with 2."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", DataWarning)
        warnings.showwarning = _show_note
        try:
            app(arguments, prog_name="amrstats")
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
