"""Compile and link for the guest, with clang's arguments; use it as CC or CXX in a Makefile."""

import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from typing import Any

from twzsim.build import compiler, packages, products

_FOR_LINUX = "--os=linux"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs=REMAINDER, metavar="ARG", help=f"as for clang, and {_FOR_LINUX}"
    )


def execute(arguments: Namespace) -> dict[str, Any]:
    words = [word for word in arguments.words if word != _FOR_LINUX]
    if "-fopenmp" in words or "-fopenmp=libomp" in words:
        links = compiler.links(words)
        words += packages.header_flags("openmp") + (
            ["-xnone", *packages.use(["openmp"]).link] if links else []
        )
    done = compiler.run(words, None if _FOR_LINUX in arguments.words else products.guest)
    sys.stderr.buffer.write(done.stderr)
    if done.returncode != 0:
        raise SystemExit(1)  # clang has said why
    return {}
