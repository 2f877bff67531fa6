"""Drive the NVM controller with generated traffic, without a guest."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display, shared
from twzsim.run import probe, single


def add_arguments(parser: ArgumentParser) -> None:
    size = shared.quantity("size")
    parser.add_argument(
        "--op", choices=probe.OPERATIONS, required=True, help="clwb is a store, then clwb"
    )
    parser.add_argument(
        "--pattern",
        choices=probe.PATTERNS,
        required=True,
        help="halves: the even accesses, then the odd",
    )
    parser.add_argument("--size", type=size, required=True, metavar="BYTES", help="of one access")
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument(
        "--region",
        type=size,
        default=probe.DEFAULT_REGION,
        metavar="BYTES",
        help="split among the threads (default: 1GiB)",
    )
    parser.add_argument("--fence", action="store_true", help="wait for each access to finish")
    parser.add_argument(
        "--lines",
        type=int,
        default=probe.DEFAULT_LINES,
        metavar="N",
        help="64-byte lines to measure",
    )
    shared.add_engine(parser)
    shared.add_machine(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    traffic = probe.Traffic(
        arguments.op,
        arguments.pattern,
        arguments.size,
        arguments.threads,
        arguments.region,
        arguments.fence,
        arguments.lines,
    )
    result = single.drive(traffic, shared.options(arguments))
    if not arguments.json:
        display.rows(result, {"probe": f"Probe, {traffic.threads} threads, {traffic.size} bytes"})
    return result.document()
