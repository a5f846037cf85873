"""The one exception type, and the one warning type."""

import warnings
from inspect import currentframe
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class InputError(ValueError):
    """The data or arguments cannot be used. The message names the cause and the way out."""


class DataWarning(UserWarning):
    """The result is sound, but something should be known: rows left out, a term separated."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the user's line, however deep we are."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
