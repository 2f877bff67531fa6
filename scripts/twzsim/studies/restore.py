"""Times a restore: a boot from what a power cut left near the end of a program's regions."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from twzsim.base import abi
from twzsim.errors import GuestError
from twzsim.machine.parameters import Value
from twzsim.run import checkpoint_reports as reports
from twzsim.run import engines
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.results import Result
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image

_FIRST_TRY = 250 * 10**6  # picoseconds


def _until(job: Job, time: int) -> Job:
    cut: dict[str, Value] = {"host.cut_time": time, "host.cut_seed": 0}
    return replace(job, host=cut)


def timed_restore(job: Job, folder: Path, say: Callable[[str], None]) -> Result:
    """The quick engine makes the image, and the job's own stops soon after it has restored."""
    before = folder / "before"
    first = replace(job, engine=engines.prepare(engines.choose("quick")))
    simulate(first, before, say)
    edges = [mark["cycles"] for mark in read_marks(before) if mark.get("item") == abi.WORK_REGION]
    simulate(_until(first, edges[-1] * job.machine.cycle_picoseconds() * 9 // 10), before, say)
    image = before / "cut.img"
    layers = (
        [(0, (before / "nvm.superblock").read_bytes())],
        nvm_image.read_pages(before / "nvm.pages"),
    )
    nvm_image.write_sparse(image, job.machine.number("nvm.size"), *layers)

    second = replace(job, image=image, machine=job.machine.changed({"run.fast_forward": "off"}))
    time = _FIRST_TRY
    while True:
        result = simulate(_until(second, time), folder, say)
        if found := reports.read(folder):
            break
        time *= 4
    image.unlink()
    if found[0].outcome != abi.Outcome.RESTORED:
        raise GuestError(f"{job.program.name} ended too soon for a checkpoint to restore")
    notes = [
        note for note in result.notes if "no regions" not in note and note != reports.NONE_TAKEN
    ]
    return replace(result, notes=notes, exit_code=0)
