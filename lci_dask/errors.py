"""The two ways in which a job ends badly."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or usage: exit status 2. The message names the cause and a remedy."""


class JobError(RuntimeError):
    """The input was good but the job could not be done: exit status 1."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
