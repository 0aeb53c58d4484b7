"""The one kind of failure that is the user's to mend."""

from collections.abc import Iterable


class InputError(ValueError):
    """A fault in the input, the settings or the set-up. Its message names the file, the cause and the cure."""


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted so that users' text cannot break a message's line."""
    quoted = [repr(str(value)[:60]) for value in values]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
