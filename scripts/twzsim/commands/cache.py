"""Show the size of the build cache, or prune it."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.base.paths import build_folder
from twzsim.build import cache
from twzsim.commands import display, shared
from twzsim.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "What a run or a queued job needs is never removed."
    parser.add_argument("action", nargs="?", choices=["prune"])
    parser.add_argument(
        "--keep",
        type=shared.quantity("size"),
        metavar="SIZE",
        help="prune only down to this, the longest unused first",
    )


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


def execute(arguments: Namespace) -> dict[str, Any]:
    if arguments.keep is not None and not arguments.action:
        raise InputError("--keep needs `cache prune`")
    freed = cache.prune(arguments.keep or 0) if arguments.action else 0
    entries = cache.entries()
    size = sum(entry.size for entry in entries)
    needed = sum(entry.size for entry in entries if entry.needed)
    if not arguments.json:
        if arguments.action:
            display.line(f"Freed {_mebibytes(freed)}.")
        display.line(
            f"The cache in {build_folder()} holds {_mebibytes(size)}, of which"
            f" {_mebibytes(needed)} is in use. Its bound is {_mebibytes(cache.limit())}."
        )
    sizes = {"bytes": size, "needed": needed, "limit": cache.limit(), "freed": freed}
    return {"folder": str(build_folder()), **sizes}
