"""Run a shell on the simulated machine: the root file system's /bin/sh, or the host's busybox."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from twzsim.base import progress
from twzsim.base.text import plain
from twzsim.commands import shared
from twzsim.errors import GuestError
from twzsim.guest import lookup
from twzsim.guest.console import Console
from twzsim.run import single

_LONGEST = "2592000s"  # of run.timeout


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_all(parser)
    shared.add_debug_flags(parser)
    parser.set_defaults(program=None)  # the shell takes arguments after --


def execute(arguments: Namespace) -> dict[str, Any]:
    options = shared.options(arguments)
    options = replace(options, set={"run.timeout": _LONGEST, **options.set})
    words = arguments.guest_arguments
    if not words and sys.stdin and sys.stdin.isatty():
        words = ["-i", "+m"]  # the guest has no terminal, and so no job control
    console = Console(shows_output=not arguments.json)
    try:
        result = single.run_source(
            options.surround(lookup.shell(options.rootfs)), words, options, console
        )
    except GuestError as error:
        if not arguments.json:
            error.details.pop("console", None)  # it has been shown
        raise
    if not arguments.json:
        for note in result.notes:
            progress.tell(plain(note))
    return result.document()
