"""The twzsim command: parsing, the JSON document, and exit statuses."""

import argparse
import io
import json
import os
import signal
import sys
from typing import Any, NoReturn

from twzsim import __version__
from twzsim.base import host_limits
from twzsim.base.text import plain
from twzsim.build import cache
from twzsim.commands import COMMANDS, display
from twzsim.errors import InputError, Interrupted, TwzsimError
from twzsim.run.results import SCHEMA

_INTERRUPTED = 128 + signal.SIGINT


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="twzsim",
        allow_abbrev=False,
        description="Simulates persistent pointers, protected calls and NVM on x86-64.",
    )
    parser.add_argument("--version", action="version", version=f"twzsim {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON document")
        command.set_defaults(module=module, command=name)
    return parser


def _execute(own: list[str], guest: list[str]) -> dict[str, Any]:
    if own[:1] == ["cc"] and own[1:] not in ([], ["--help"]):  # clang's options, not ours
        arguments = argparse.Namespace(module=COMMANDS["cc"], words=own[1:])
    else:
        arguments = _parser().parse_args(own)
    if guest and "program" not in arguments:
        raise InputError("only a PROGRAM takes arguments after --")
    arguments.guest_arguments = guest
    with cache.session():
        return dict(arguments.module.execute(arguments))


def _report(error: TwzsimError, as_json: bool) -> None:
    if as_json:
        print(
            json.dumps({**error.details, "schema": SCHEMA, "status": "error", "error": str(error)})
        )
    elif console := error.details.get("console"):
        display.line(console.removesuffix("\n"))
    sys.stdout.flush()
    print(plain(f"twzsim: {error}", "\n\t"), file=sys.stderr)


def _main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    own, as_json = words[:split], "--json" in words[:split]
    try:
        with host_limits.explained():
            document = _execute(own, words[split + 1 :])
    except TwzsimError as error:
        _report(error, as_json)
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        details = interrupt.details if isinstance(interrupt, Interrupted) else {}
        _report(TwzsimError("\n".join(["interrupted", *interrupt.args]), **details), as_json)
        return _INTERRUPTED
    if as_json:
        print(json.dumps({"schema": SCHEMA, "status": "ok", **document}))
    sys.stdout.flush()
    return 0


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _main(sys.argv[1:])
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
