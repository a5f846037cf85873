"""The one exception type, the one warning type, and the message that both carry."""

import warnings
from collections.abc import Mapping
from inspect import currentframe
from pathlib import Path
from typing import Self

_PACKAGE = str(Path(__file__).parent)


class Message(str):
    """A cause and its remedy, as the text of an error or a note.

    The remedy is worded for Python. One that names an argument or a function has a `code`, by
    which the command line and the dashboard word their own, filling in the `details`.

    >>> note = Message("It has no years.", "Pass columns=.", code="column", role="year")
    >>> note, note.worded({"column": "Head a column {role!r}."})
    ('It has no years. Pass columns=.', "It has no years. Head a column 'year'.")
    """

    cause: str
    remedy: str
    code: str
    details: dict[str, object]

    def __new__(
        cls, cause: str, remedy: str = "", *, code: str = "input", **details: object
    ) -> Self:
        message = super().__new__(cls, f"{cause} {remedy}".rstrip())
        message.cause, message.remedy, message.code, message.details = cause, remedy, code, details
        return message

    @classmethod
    def of(cls, text: str) -> "Message":
        return text if isinstance(text, Message) else cls(text)

    def within(self, place: str) -> "Message":
        """Say where it happened, such as in which file, unless the cause does."""
        cause = self.cause if place in self.cause else f"{place}: {self.cause}"
        return Message(cause, self.remedy, code=self.code, **self.details)

    def worded(self, remedies: Mapping[str, str]) -> str:
        """Return the cause with an interface's own remedy, where it has one."""
        if self.code not in remedies:
            return str(self)
        return f"{self.cause} {remedies[self.code].format(**self.details)}".rstrip()


class InputError(ValueError):
    """The data or arguments cannot be used. The message names the cause and the way out.

    `code` tells a program which kind of fault it is; `cause` and `remedy` are the message's parts.

    Examples
    --------
    >>> try:
    ...     amr.country_codes(["Kenyya"])
    ... except amr.InputError as error:
    ...     print("Kenya" in str(error))
    True
    """

    def __init__(
        self, cause: str, remedy: str = "", *, code: str = "input", **details: object
    ) -> None:
        whole = isinstance(cause, Message) and not remedy
        self.message = Message.of(cause) if whole else Message(cause, remedy, code=code, **details)
        self.cause, self.remedy = self.message.cause, self.message.remedy
        self.code = self.message.code
        super().__init__(self.message)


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


def warn(*messages: str) -> None:
    """Issue each as a `DataWarning` that points at the user's line, however deep we are."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=level)


def quietly() -> warnings.catch_warnings:
    """Silence `DataWarning` within a block that repeats work whose notes were already given."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)
