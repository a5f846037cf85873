"""The one exception type, and the one warning type."""

import warnings
from inspect import currentframe
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class InputError(ValueError):
    """The data or arguments cannot be used. The message names the cause and the way out.

    Examples
    --------
    >>> try:
    ...     amr.country_codes(["Kenyya"])
    ... except amr.InputError as error:
    ...     print("Kenya" in str(error))
    True
    """


class DataWarning(UserWarning):
    """The result is sound, but something should be known: rows left out, a term separated.

    Examples
    --------
    To stop at the first one:

    >>> import warnings
    >>> isolates = pd.DataFrame({"resistant": [0, 1, 0, 1, 1], "age": [20, 30, 60, 70, None]})
    >>> with warnings.catch_warnings(action="error", category=amr.DataWarning):
    ...     amr.logistic("resistant ~ age", isolates)
    Traceback (most recent call last):
    amrstats.errors.DataWarning: ...
    """


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the user's line, however deep we are."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
