"""Turning the text of options into arguments."""

from pathlib import Path

from amrstats.errors import InputError


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """Turn repeated `A=B` options into a dict."""
    parts = [text.partition("=") for text in given or []]
    if bad := [key for key, _, value in parts if not (key and value)]:
        raise InputError(f"{option} takes two names joined by =, not {bad[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in parts}


def input_paths(*files: str | Path | None) -> list[Path]:
    from amrstats.readers.files import split_path

    return [split_path(file)[0] for file in files if file]
