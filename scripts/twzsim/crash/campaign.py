"""Cuts power in a program many times, and has it verify what survived each time."""

import os
import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from twzsim.base import processes, progress
from twzsim.base.files import digest, write_json
from twzsim.crash import cuts
from twzsim.crash.checkpoint_cuts import Cutter
from twzsim.errors import GuestError, InputError
from twzsim.guest import checkpoint_settings as checkpoints
from twzsim.guest import identity, lookup
from twzsim.guest.symbols import Symbols
from twzsim.run import engines, folders, image_runs, inert
from twzsim.run.job import Job
from twzsim.run.options import Options, program_for
from twzsim.run.piped import Input
from twzsim.run.readback import collect, symbols_of
from twzsim.run.simulation import simulate
from twzsim.store import check, medium, nvm_image, pfs

MAX_CUTS = 1_000_000
MAX_GEM5_CUTS = 2000  # their pages are all on disk at once
MAX_RECOVERY_CUTS = 16
_BATCH = 64
_SITES_SHOWN = 20


@dataclass(frozen=True)
class Campaign:
    program: str
    arguments: Sequence[str]
    cuts: int
    seed: int = 0
    only: int | None = None
    at: int | None = None  # a tick, on gem5
    jobs: int = 1
    recovery_cuts: int = 0  # after each cut
    check_store: bool = False
    untimed: bool = False  # `verify`

    def numbers(self, engine: str) -> Sequence[int]:
        limit = MAX_GEM5_CUTS if engine == "gem5" else MAX_CUTS
        if not 1 <= self.cuts <= limit:
            raise InputError(f"--cuts must be from 1 to {limit:,} on the {engine} engine")
        if self.only is not None and not 1 <= self.only <= self.cuts:
            raise InputError("--only names a cut from 1 to --cuts")
        if self.at is not None and (engine != "gem5" or self.cuts != 1):
            raise InputError("--at makes one cut on gem5: use it with --engine gem5 --cuts 1")
        if not 0 <= self.recovery_cuts <= MAX_RECOVERY_CUTS:
            raise InputError(f"--recovery-cuts must be from 0 to {MAX_RECOVERY_CUTS}")
        return [self.only] if self.only else range(1, self.cuts + 1)

    def replay(self, options: Options, number: int) -> str:
        words = [os.environ.get("TWZSIM_LAUNCHER", "twzsim"), "crash", self.program]
        words += ["--cuts", str(self.cuts), "--seed", str(self.seed)]
        words += ["--recovery-cuts", str(self.recovery_cuts)] if self.recovery_cuts else []
        words += ["--check-store"] if self.check_store else []
        words += ["--untimed"] if self.untimed else []
        words += ["--only", str(number), *(["--at", f"{self.at}ps"] if self.at else [])]
        return shlex.join(
            [*words, *options.flags(), *(["--", *self.arguments] if self.arguments else [])]
        )


def _violation(cut: cuts.Cut, error: GuestError, symbols: Symbols) -> dict[str, Any]:
    places = {pc: symbols.describe(pc) for pc in {pc for _, pc in cut.lost}}
    sites: dict[str, list[tuple[int, int]]] = {}  # an unrolled loop is one site
    for offset, pc in reversed(cut.lost):
        sites.setdefault(places[pc].partition(" ")[2] or places[pc], []).append((offset, pc))
    return {
        "cut": cut.number,
        "moment": "; then during recovery, ".join(
            words + ("" if pc is None else f", in {symbols.describe(pc)}")
            for words, pc in cut.moments
        ),
        "failure": str(error),
        "console": error.details.get("console", ""),
        "lost_store_count": len(cut.lost),
        "lost_stores": [
            {"source": places[stores[0][1]], "count": len(stores), "nvm_offset": stores[0][0]}
            for stores in islice(sites.values(), _SITES_SHOWN)
        ],
    }


class _Verifier:
    """Boots what a cut left, on the quick engine whichever made the cut."""

    def __init__(self, job: Job, campaign: Campaign, out: Path) -> None:
        engine = engines.prepare(engines.choose("quick")) if job.engine.choice.gem5 else job.engine
        # Recovery is not timed, and setting up an L3 would take a fifth of a short run.
        machine = job.machine.changed({"l3.size": 0})
        self._job = replace(job, engine=engine, machine=machine, arguments=("verify",), input=None)
        self._campaign = campaign
        self._out = out
        self.states: set[str] = set()  # the digests of all that was booted
        self._consoles: dict[str, str] = {}  # of those that passed

    def _check_store(self, cut: cuts.Cut) -> None:
        image = self._job.image or self._out / "run/nvm.superblock"
        try:
            with medium.opened(image, "the store", nvm_image.read_pages(cut.pages)) as left:
                pfs.checked(left)
                if self._campaign.check_store:
                    check.checked(left)
        except medium.DamageError as error:
            raise GuestError(str(error)) from error

    def _boot(self, cut: cuts.Cut, folder: Path, traced: bool) -> str:
        """Runs repeat exactly, so a state that has passed once is booted again only for a trace."""
        state = digest(cut.pages)
        self.states.add(state)
        if (self._campaign.check_store or self._job.program.twix) and state not in self._consoles:
            self._check_store(cut)
        if traced or state not in self._consoles:
            host = {"host.nvm_pages": str(cut.pages), **({"host.trace": "1"} if traced else {})}
            host |= {"run.fast_forward": "on"} if self._campaign.untimed else {}
            self._consoles[state] = simulate(replace(self._job, host=host), folder).console
        return self._consoles[state]

    def verify(self, cut: cuts.Cut) -> tuple[cuts.Cut, str | GuestError]:
        """The cut with those that followed it, and the last boot's output or the first failure."""
        folder = self._out / f"cut-{cut.number}"
        try:
            for _ in range(self._campaign.recovery_cuts):
                self._boot(cut, folder, traced=True)
                cut = cuts.in_recovery(cut, self._job, self._campaign.seed, folder)
            console = self._boot(cut, folder, traced=False)
        except GuestError as error:
            return cut, error
        shutil.rmtree(folder, ignore_errors=True)
        cut.pages.unlink()
        return cut, console


def run(campaign: Campaign, options: Options) -> dict[str, Any]:
    with nvm_image.snapshot(options.nvm, "crash") as image:
        return _run(campaign, options, image)


def _run(campaign: Campaign, options: Options, image: Path | None) -> dict[str, Any]:
    if options.systems() != ("twz",):
        raise InputError("crash works only with --os twz")
    machine, kernel, source = (
        replace(options, nvm=image).parameters(),
        options.kernels(["twz"]).get("twz"),
        lookup.find(campaign.program, root_file=options.rootfs),
    )
    source = options.surround(source)
    if source.manifest.client and not checkpoints.enabled(machine):
        raise InputError("crash takes a client only with checkpoint.interval")
    if not machine.number("nvm.size"):
        raise InputError("crash needs a machine with NVM")
    if machine.values["run.fast_forward"] == "on":
        raise InputError("crash cannot fast-forward")
    choice = options.choice()
    numbers = campaign.numbers(choice.name)
    folders.check(options.out, "crash")
    engine = engines.prepare(choice)
    job = Job(
        engine,
        machine,
        program_for(source, engine, machine),
        tuple(campaign.arguments),
        kernel,
        input=Input(options.input),
    )
    if image and options.nvm:
        job = image_runs.starting_from(job, image, options.nvm, partial(identity.contents, source))
    job = replace(job, notes=(*job.notes, *inert.announce(options.given_keys(), [job])))

    with (
        folders.claim(options.out, "crash") as out,
        progress.step("power cuts", len(numbers)) as step,
    ):
        cut = _restore_each if checkpoints.enabled(machine) else _verify_each
        found = cut(job, campaign, numbers, out, step.advance)
        for each in found["violations"]:
            each["replay"] = campaign.replay(replace(options, engine=engine.name), each["cut"])
        found["violations"].sort(key=lambda each: each["cut"])
        result = collect(job, out / "run", step.seconds())
        result.provenance["seed"] = campaign.seed
        status = "error" if found["violations"] else "ok"
        document = result.document() | {"status": status, "cuts": len(numbers)} | found
        write_json(out / folders.RESULT, document)
    return document


def _verify_each(
    job: Job, campaign: Campaign, numbers: Sequence[int], out: Path, advance: Callable[[], None]
) -> dict[str, Any]:
    verifier = _Verifier(job, campaign, out)
    violations, outcomes, lossy, recovery_cuts = [], Counter[str](), 0, 0
    symbols = None
    made = _make_cuts(job, campaign, numbers, out / "run")
    while batch := list(islice(made, _BATCH)):
        symbols = symbols or symbols_of(job, out / "run")
        for _, (cut, outcome) in processes.in_parallel(verifier.verify, batch, campaign.jobs):
            advance()
            lossy += bool(cut.lost)
            recovery_cuts += len(cut.moments) - 1
            if isinstance(outcome, str):
                outcomes[outcome] += 1
            else:
                violations.append(_violation(cut, outcome, symbols))
    return {
        "cuts_that_lost_stores": lossy,
        "recovery_cuts": recovery_cuts,
        "distinct_states": len(verifier.states),
        "outcomes": dict(sorted(outcomes.items())),
        "violations": violations,
    }


def _restore_each(
    job: Job, campaign: Campaign, numbers: Sequence[int], out: Path, advance: Callable[[], None]
) -> dict[str, Any]:
    cutter = Cutter(job, out, campaign.recovery_cuts, campaign.check_store)
    if campaign.at is not None and not 0 < campaign.at < cutter.end:
        raise InputError(f"--at must fall within the run, which ends at {cutter.end}ps")
    symbols = symbols_of(job, out / "run")
    violations, outcomes, lossy, recovery_cuts = [], Counter[str](), 0, 0
    places, states = Counter[str](), set[str]()
    live = partial(cutter.live, seed=campaign.seed, at=campaign.at)
    for number, life in processes.in_parallel(live, numbers, campaign.jobs):
        advance()
        lossy += bool(life.lost)
        recovery_cuts += len(life.cuts[1:])
        states |= life.states
        places.update(symbols.function(pc) for _, pc in life.cuts)
        console = life.console.decode(errors="replace")
        if life.failure is None:
            outcomes[console] += 1
            shutil.rmtree(out / f"cut-{number}")
        else:
            life.failure.details["console"] = console
            cut = cuts.Cut(number, [cuts.Moment(*each) for each in life.cuts], Path(), ())
            violations.append(
                _violation(cut, life.failure, symbols) | {"lost_store_count": life.lost}
            )
    return {
        "cuts_that_lost_stores": lossy,
        "recovery_cuts": recovery_cuts,
        "distinct_states": len(states),
        "outcomes": dict(sorted(outcomes.items())),
        "places": dict(sorted(places.items())),
        "violations": violations,
    }


def _make_cuts(
    job: Job, campaign: Campaign, numbers: Sequence[int], folder: Path
) -> Iterator[cuts.Cut]:
    if job.engine.choice.gem5:
        return cuts.from_ticks(job, numbers, campaign.seed, folder, campaign.at)
    return cuts.from_trace(job, numbers, campaign.seed, folder)
