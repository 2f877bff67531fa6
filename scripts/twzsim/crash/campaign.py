"""Cuts power in a program many times, and has it verify what survived each time."""

import shutil
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from itertools import islice, starmap
from pathlib import Path
from typing import Any

from twzsim.base import processes, progress
from twzsim.base.files import digest, digest_of, write_json
from twzsim.crash import cuts, jobs, tally, trace, verifier, violations
from twzsim.crash.checkpoint_cuts import Cutter, Life
from twzsim.crash.plan import USUAL_CUTS, Campaign
from twzsim.crash.tally import Outcome, Tally
from twzsim.crash.trace import Kind, Owner, Trace
from twzsim.errors import InputError, Interrupted
from twzsim.guest import checkpoint_settings as checkpoints
from twzsim.guest.console import INPUT
from twzsim.machine.parameters import Value
from twzsim.run import folders
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.options import Options
from twzsim.run.readback import symbols_of
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image

KIND = "crash"
_BATCH = 256  # cuts
_BATCH_WEIGHT = 200_000  # their pages and uncertain stores


def _key(campaign: Campaign, options: Options, both: Iterable[Job], folder: Path) -> str:
    """Of all that decides the results. An image is known by its file, as it may be vast."""
    image = options.nvm.stat() if options.nvm else None
    return digest_of(
        [
            asdict(replace(campaign, jobs=1)),
            image and [image.st_ino, image.st_mtime_ns, image.st_size],
            digest(folder / INPUT),
            read_marks(folder)[-1],
            [
                [
                    job.engine.provenance(),
                    dict(job.machine.values),
                    str(job.program.client),
                    digest(job.kernel_file),
                    *(file.path.name for file in job.program.files),
                ]
                for job in both
            ],
        ]
    )


def run(campaign: Campaign, options: Options) -> dict[str, Any]:
    campaign.check(options.choice().name)
    with nvm_image.snapshot(options.nvm, KIND) as image:
        job = checker = jobs.prepare(KIND, campaign.program, campaign.arguments, options, image)
        restores = checkpoints.enabled(job.machine)
        if campaign.verify_with and restores:
            raise InputError("under checkpoints a cut is restored, so --verify-with has no use")
        if campaign.verify_with:
            checker = jobs.prepare(KIND, campaign.verify_with, (), options, image)
        with folders.claim(options.out, KIND) as out:
            started = time.monotonic()
            host: dict[str, Value] = {"host.sites": 1} if restores else {}
            if not restores and not job.engine.choice.gem5:
                host = trace.tracing_settings(job.program)
            with progress.step(job.program.name) as step:
                result = simulate(replace(job, host=host), out / "run", step.say)
            result.provenance["seed"] = campaign.seed

            def report(found: Tally, status: str) -> dict[str, Any]:
                for each in found.violations:
                    engine = replace(options, engine=job.engine.name)
                    each["replay"] = campaign.replay(engine, each["cut"])
                result.host_seconds = round(time.monotonic() - started, 3)
                document = result.document() | {"status": status} | found.document()
                write_json(out / folders.RESULT, document)
                return document

            key = _key(campaign, options, (job, checker), out / "run")
            # With --out, each violation must leave its folder.
            with tally.resumed(key, with_violations=options.out is None) as found:
                if found.done:
                    progress.tell(f"Going on after {len(found.done):,} cuts.")
                try:
                    if restores:
                        _restore_each(job, campaign, out, found)
                    else:
                        _verify_each(job, checker, campaign, out, found, options.out is not None)
                except KeyboardInterrupt:
                    advice = f"{len(found.done):,} cuts are done; the same command goes on"
                    raise Interrupted(advice, **report(found, "error")) from None
            if not (found.checked or found.violations or campaign.only):
                words = [campaign.verify_with or campaign.program, *campaign.verify_arguments]
                raise InputError(
                    f"`{' '.join(words)}` read nothing that the program stored in the NVM, so it"
                    " checked nothing; see --verify"
                )
            return report(found, "error" if found.violations else "ok")


def _add_all(found: Tally, outcomes: Iterable[Outcome], count: int) -> None:
    with progress.step("power cuts", count) as step:
        for each in outcomes:
            found.add(each)
            step.advance()


def _positions(campaign: Campaign, replay: cuts.Replay) -> dict[int, int]:
    most = campaign.only or campaign.cuts or max(len(replay.sites), USUAL_CUTS)
    positions = dict(enumerate(replay.sites.in_turn(most, cuts.generator_for(campaign.seed)), 1))
    if campaign.only and campaign.only not in positions:
        raise InputError(f"--only names cut {campaign.only}, and this run has {len(positions)}")
    return {campaign.only: positions[campaign.only]} if campaign.only else positions


def _own_words(events: Trace) -> set[int]:
    """A program that stores only through system calls has none."""
    stores = (each for each in events if each.kind <= Kind.NON_TEMPORAL)
    return {each.offset for each in stores if events.owner(each.pc) == Owner.PROGRAM}


def _next_batch(made: Iterator[cuts.Cut], least: int) -> list[cuts.Cut]:
    batch, weight = [], 0
    for cut in islice(made, _BATCH):
        batch.append(cut)
        weight += len(cut.durable) + sum(map(len, cut.uncertain.values()))
        if weight > _BATCH_WEIGHT and len(batch) >= least:
            break
    return batch


def _verify_each(
    job: Job, checker: Job, campaign: Campaign, out: Path, found: Tally, keep: bool
) -> None:
    folder, own = out / "run", set[int]()
    symbols = symbols_of(job, folder)
    checker = verifier.job_for(checker, campaign, read_marks(folder)[-1]["instructions"])
    if job.engine.choice.gem5:
        left = [number for number in campaign.numbers() if number not in found.done]
        made = cuts.from_ticks(job, campaign, left, folder)
    else:
        replay = cuts.Replay(job, folder, campaign.scope, region=campaign.region)
        positions, own = _positions(campaign, replay), _own_words(replay.trace)
        left = [number for number in positions if number not in found.done]
        made = replay.cuts({number: positions[number] for number in left})
        found.sites = len(replay.sites)
    judge = verifier.Verifier(checker, campaign, out, own, keep)

    def outcomes() -> Generator[Outcome, None, None]:
        while batch := _next_batch(made, campaign.jobs):
            for _, verdict in processes.in_parallel(judge.verify, batch, campaign.jobs):
                cut, failure = verdict.cut, verdict.failure
                yield Outcome(
                    cut.number,
                    verdict.lossy,
                    len(cut.moments) - 1,
                    sorted(verdict.outputs),
                    sorted(verdict.states),
                    violations.describe(cut, failure, symbols) if failure else None,
                    [],
                    judge.has_read_own,
                )

    with judge.running(min(campaign.jobs, len(left))), closing(outcomes()) as coming:
        _add_all(found, coming, len(left))


def _restore_each(job: Job, campaign: Campaign, out: Path, found: Tally) -> None:
    cutter = Cutter(job, out, campaign)
    symbols = symbols_of(job, out / "run")
    left = [number for number in campaign.numbers() if number not in found.done]

    def outcome(number: int, life: Life) -> Outcome:
        console, violation = life.console.decode(errors="replace"), None
        if life.failure is None:
            shutil.rmtree(out / f"cut-{number}")
        else:
            life.failure.details["console"] = console
            cut = cuts.Cut(number, [cuts.Moment(when, (pc,)) for when, pc in life.cuts], {})
            violation = violations.describe(cut, life.failure, symbols)
            violation["lost_store_count"] = life.lost
        return Outcome(
            number,
            bool(life.lost),
            len(life.cuts[1:]),
            [] if violation else [console],
            sorted(life.states),
            violation,
            [symbols.function(pc) for _, pc in life.cuts],
            True,
        )

    with closing(processes.in_parallel(cutter.live, left, campaign.jobs)) as lives:
        _add_all(found, starmap(outcome, lives), len(left))
