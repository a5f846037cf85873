"""The options that several commands share, and turning their text into arguments."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amrstats.errors import InputError

if TYPE_CHECKING:
    from amrstats.storage import Output

Level = Annotated[float, typer.Option(help="Confidence level.")]
Seed = Annotated[int, typer.Option(help="For bootstraps and Monte Carlo tests.")]
Cluster = Annotated[str | None, typer.Option(help="Column of patient or hospital.")]
Intermediate = Annotated[str, typer.Option(help="How I counts: susceptible, resistant or drop.")]
CountColumns = Annotated[
    list[str] | None, typer.Option(help="OURS=THEIRS, such as tested=N; repeatable.")
]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """Turn repeated `A=B` options into a dict."""
    parts = [text.partition("=") for text in given or []]
    if bad := [key for key, _, value in parts if not (key and value)]:
        raise InputError(f"{option} takes two names joined by =, not {bad[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in parts}


def output_of(command: str, out: Path, names: list[str], *inputs: str | Path | None) -> "Output":
    """Claim the `names` in a folder for this command, or refuse before the work begins."""
    from amrstats.readers.files import split_path
    from amrstats.storage import Output

    return Output(out, names, [split_path(file)[0] for file in inputs if file], command=command)
