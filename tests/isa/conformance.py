"""Compares an engine's instructions with the host's, and prints each form that differs."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from differential import runs, selection


def _arguments():
    parser = argparse.ArgumentParser(prog="run-conformance", description=__doc__)
    add = parser.add_argument
    add(
        "--engine",
        choices=("quick", "gem5"),
        help="quick, unless --cpu, --gem5 or --board is given",
    )
    add("--board", metavar="FILE.py", help="your own gem5 board")
    add("--cpu", choices=("atomic", "timing", "o3"), help="gem5's CPU model (atomic)")
    add("--gem5", metavar="PATH", help="the gem5 to use")
    add("--mode", choices=(*selection.MODES, "all"), default="plain", help="(plain)")
    add("--share", type=float, default=1.0, metavar="F", help="the fraction of forms to run (1)")
    add("--values", type=int, default=16, metavar="N", help="cases for each form (16)")
    add("--seed", type=int, default=0, metavar="S", help="of registers, values and the share (0)")
    add("--match", type=re.compile, default="", metavar="REGEX", help="only forms with this text")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a machine's parameter")
    add("--list", action="store_true", help="print the forms, and run nothing")
    arguments = parser.parse_args()
    if arguments.values < 1 or not 0 < arguments.share <= 1:
        parser.error("--values must be at least 1, and --share above 0 and at most 1")
    if reason := runs.host_lacks():
        parser.error(reason)
    return arguments


def _options(arguments):
    engine = arguments.engine or (
        "gem5" if arguments.cpu or arguments.gem5 or arguments.board else "quick"
    )
    options = ["--engine", engine, *(f"--set={each}" for each in arguments.set)]
    if engine == "gem5":
        options += ["--cpu", arguments.cpu or "atomic"]
        options += ["--gem5", arguments.gem5] if arguments.gem5 else []
        options += ["--board", arguments.board] if arguments.board else []
    return options


def main():
    arguments = _arguments()
    show = partial(print, flush=True)
    chosen = differing = 0
    for mode in selection.MODES if arguments.mode == "all" else (arguments.mode,):
        forms = selection.select(mode, arguments.seed, arguments.share, arguments.match)
        chosen += len(forms)
        if arguments.list:
            show("\n".join(form.name for form in forms))
            continue
        options = _options(arguments)
        result = runs.check(forms, options, mode == "race", arguments.seed, arguments.values, show)
        differing += len(result.differences)
        show(
            f"{mode}: {len(result.differences)} of {result.forms} forms differ"
            + (f", and {result.not_run} were not run" if result.not_run else "")
            + f" ({result.cases} cases, {result.instructions} guest instructions)"
        )
    if not chosen:
        raise RuntimeError("no form was chosen")
    return 1 if differing else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RuntimeError as error:
        print(f"run-conformance: {error}", file=sys.stderr)
        sys.exit(2)
