"""One run of one program on an engine."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from twzsim.guest import checkpoint_settings as checkpoints
from twzsim.run import checkpoint_reports as reports
from twzsim.run import debugging, traces
from twzsim.run.client import Session
from twzsim.run.inputs import settings
from twzsim.run.job import CHECKPOINT, Job
from twzsim.run.measurements import read_marks
from twzsim.run.readback import collect, kernel_log, require_success, symbols_of
from twzsim.run.results import Result


def simulate(job: Job, folder: Path, say: Callable[[str], None] = lambda _: None) -> Result:
    """Raises GuestError, and gives no figure, unless the program exits with status 0."""
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    invitation = None
    if job.debug_sources:
        invitation = debugging.Invitation(folder, job.kernel_file, job.program, job.debug_sources)

    def watch() -> None:
        if invitation:
            invitation.send_when_ready()
        if job.console:
            job.console.exchange(folder)
        if job.input:
            job.input.serve(folder)

    def replies_sent() -> int | None:
        resumed = reports.resumption(kernel_log(folder))
        return resumed.client if resumed and checkpoints.holds_output(job.machine) else None

    client = job.client or (job.program.client and Session(job.program.client, job.arguments))
    values = settings(job, folder)
    with client.serving(folder, replies_sent) if client else nullcontext():
        seconds = job.engine.launch("guest", values, folder, say, watch, job.stop)
    if job.console:
        job.console.exchange(folder)
    traced = traces.finish(folder, symbols_of(job, folder))  # also of a program that failed
    result = collect(job, folder, seconds)
    result.notes += traced
    if client and result.exit_code is not None:
        result.rows += client.rows()
    return result


def make_checkpoint(job: Job, folder: Path) -> None:
    """Runs on gem5 up to twz_setup_done."""
    job = replace(job, host={"host.checkpoint": str(folder / CHECKPOINT)})
    watch = partial(job.input.serve, folder) if job.input else None
    job.engine.launch("guest", settings(job, folder), folder, lambda _: None, watch)
    if (marks := read_marks(folder))[-1]["reason"] != "checkpoint":
        require_success(job, folder, marks)
