"""Cut power in a program many times, and check what survives with PROGRAM verify."""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from twzsim.commands import display, shared
from twzsim.crash import campaign as crash
from twzsim.crash import plan
from twzsim.errors import GuestError, Interrupted

_CAUSES_SHOWN = 5
_CALLERS_SHOWN = 4


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Here the default engine is quick, which explores what x86 allows to be lost."
    shared.add_program(parser)
    parser.add_argument("--cuts", type=int, metavar="N", help="the most (default: every site)")
    shared.add_scope(parser, "cut in")
    parser.add_argument("--region", metavar="NAME", help="cut only between this region's marks")
    parser.add_argument(
        "--states",
        type=int,
        default=plan.USUAL_STATES,
        metavar="N",
        help=f"the most to boot at each cut (default: {plan.USUAL_STATES})",
    )
    parser.add_argument(
        "--verify",
        type=shlex.split,
        metavar="'ARG ...'",
        help="the program's arguments after a cut (default: verify)",
    )
    parser.add_argument(
        "--verify-with", metavar="PROGRAM", help="another program to run after a cut"
    )
    parser.add_argument(
        "--budget", type=int, metavar="N", help="instructions after which verify counts as hung"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument(
        "--recovery-cuts",
        type=int,
        default=0,
        metavar="N",
        help="after each cut, cut power N more times, each while the machine boots and verifies",
    )
    parser.add_argument(
        "--check-store",
        action="store_true",
        help="also check the kernel's allocators after each cut, as `twzsim image check` does",
    )
    parser.add_argument(
        "--untimed",
        action="store_true",
        help="run verify without the timing model, which is faster",
    )
    parser.add_argument("--only", type=int, metavar="K", help="replay the Kth cut alone")
    parser.add_argument(
        "--at",
        type=shared.quantity("time"),
        metavar="TIME",
        help="gem5: cut at this time after power-on",
    )
    shared.add_jobs(parser)
    shared.add_all(parser)


def _show_callers(callers: list[str]) -> None:
    for caller in callers[:_CALLERS_SHOWN]:
        display.line(f"    called from {caller}")


def _show(violation: dict[str, Any], alike: int, speaker: str) -> None:
    others = f" (and {alike - 1} like it)" if alike > 1 else ""
    display.line(f"Cut {violation['cut']}{others}, {violation['moment']}: {violation['failure']}")
    _show_callers(violation["callers"])
    for text in violation["console"].splitlines():
        display.line(f"  {speaker} said: {text}")
    for store in violation["lost_stores"]:
        place = f"NVM offset {store['nvm_offset']:#x}"
        place = f"and verify read {place}" if store["read"] else f"the last at {place}"
        display.line(f"  lost {store['count']} from {store['source']}, {place}")
        _show_callers(store["callers"])
    display.line(f"  replay: {violation['replay']}\n")


def _show_all(document: dict[str, Any]) -> None:
    violations = document["violations"]
    by_cut = {each["cut"]: each for each in violations}
    for cause in document["causes"][:_CAUSES_SHOWN]:
        _show(by_cut[cause[0]], len(cause), "it" if "places" in document else "verify")
    again = f", and {document['recovery_cuts']} in recovery" if document["recovery_cuts"] else ""
    display.line(
        f"{document['cuts']} cuts on the {document['engine']} engine{again}:"
        f" {document['cuts_that_lost_stores']} lost stores, {len(violations)} violated."
        f" They left {document['distinct_states']} distinct states."
    )
    if coverage := document.get("coverage"):
        display.line(f"They cover {coverage['covered']} of {coverage['sites']} sites.")
    for note in document["notes"]:
        if "no NVM" in note or "untested" in note or note.startswith("The checkpoint"):
            display.line(f"Note: {note}")


def execute(arguments: Namespace) -> dict[str, Any]:
    campaign = plan.Campaign(
        arguments.program,
        arguments.guest_arguments,
        arguments.cuts,
        arguments.seed,
        arguments.only,
        arguments.at,
        arguments.jobs,
        arguments.recovery_cuts,
        arguments.check_store,
        arguments.untimed,
        arguments.scope,
        arguments.states,
        arguments.verify,
        arguments.budget,
        arguments.verify_with,
        arguments.region,
    )
    usual = "gem5" if arguments.board else "quick"
    options = replace(shared.options(arguments), engine=arguments.engine or usual)
    try:
        document = crash.run(campaign, options)
    except Interrupted as interrupt:
        if not arguments.json:
            _show_all(interrupt.details)
            interrupt.details = {}
        raise
    violations = document["violations"]
    if not arguments.json:
        _show_all(document)
    if violations:
        more = "; --json lists all" if len(document["causes"]) > _CAUSES_SHOWN else ""
        details = document if arguments.json else {}
        raise GuestError(f"{len(violations)} of {document['cuts']} cuts violated{more}", **details)
    return document
