"""Failures, each with the exit status that the command gives it."""

import difflib
from collections.abc import Iterable
from typing import Any


class TwzsimError(Exception):
    exit_status = 3

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details  # further keys for the JSON document


class GuestError(TwzsimError):
    """The simulated software failed."""

    exit_status = 1


class InputError(TwzsimError):
    """The user asked for something that cannot be done."""

    exit_status = 2


class BoardError(InputError):
    """The user's board cannot be built as it was asked for."""


class HostError(TwzsimError):
    """The engine, a build or the host failed."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the results so far"""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    options = sorted(known)
    nearest = difflib.get_close_matches(name.casefold(), options, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    listing = f"; choose from {', '.join(options)}" if len(options) <= 12 else ""
    return InputError(f"unknown {kind} {name!r}{listing}")
