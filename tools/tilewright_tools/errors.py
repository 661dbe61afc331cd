"""Failures that the user can put right, which are shown without a traceback."""

import difflib
from collections.abc import Iterable

_QUOTED_LENGTH = 80


class UserError(Exception):
    """Its message names the cause."""


def quote(text: str) -> str:
    """Quotes the user's text briefly and on one line, with invisible characters spelt out."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "...")


def printable(text: str) -> str:
    """A name from a device or a user, made short and fit for a terminal or a chart."""
    return "".join(c if c.isprintable() else " " for c in text[:_QUOTED_LENGTH]).strip()


def suggest(wrong: object, known: Iterable[object]) -> str:
    """Names the nearest of `known`, or all of them if none is near."""
    names = [str(name) for name in known]
    nearest = difflib.get_close_matches(str(wrong), names, n=1)
    if nearest and isinstance(wrong, str):
        return f"did you mean '{nearest[0]}'?"
    return f"expected one of: {', '.join(names)}"
