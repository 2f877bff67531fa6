"""One run of one program on an engine."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from twzsim.guest import checkpoint_settings as checkpoints
from twzsim.machine.parameters import Value
from twzsim.run import checkpoint_reports as reports
from twzsim.run import debugging, traces
from twzsim.run.client import Session
from twzsim.run.engines import COMMAND
from twzsim.run.inputs import settings
from twzsim.run.job import Job
from twzsim.run.measurements import HANDOVER, read_marks
from twzsim.run.readback import collect, kernel_log, symbols_of
from twzsim.run.results import Result
from twzsim.run.sampling import alternation


def _launch(
    job: Job,
    values: dict[str, Value],
    folder: Path,
    say: Callable[[str], None],
    watch: Callable[[], None],
) -> float:
    """A run that ends before its handover never reaches gem5."""
    if job.sample and not job.samples_gem5:
        values |= {"host.alternate": 0}
    if job.samples_gem5:
        from twzsim.run.sampling import windows  # noqa: PLC0415 - numpy is slow to import

        values |= windows.quick_settings(job)
        return job.engine.quick().launch("guest", values, folder, say, watch, job.stop)
    if job.handover is None:
        return job.engine.launch("guest", values, folder, say, watch, job.stop)
    own = {key: value for key, value in values.items() if key != "host.profile"}
    try:
        seconds = job.engine.quick().launch("guest", own, folder, say, watch, job.stop)
        if read_marks(folder)[-1]["reason"] == HANDOVER:
            first = (folder / COMMAND).read_bytes()
            seconds += job.engine.launch("guest", values, folder, say, watch, job.stop)
            (folder / COMMAND).write_bytes(first + (folder / COMMAND).read_bytes())
    finally:
        shutil.rmtree(folder / HANDOVER, ignore_errors=True)
    return seconds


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
        seconds = _launch(job, values, folder, say, watch)
    if job.console:
        job.console.exchange(folder)
    traced = traces.finish(folder, symbols_of(job, folder))  # also of a program that failed
    result = collect(job, folder, seconds)
    result.notes += traced
    if job.samples_gem5:
        from twzsim.run.sampling import sampler  # noqa: PLC0415 - numpy is slow to import

        sampler.refine(job, folder, result)
    elif job.sample:
        alternation.add_intervals(job, folder, result)
    if job.sample:
        alternation.drop_partial_counters(result)
    if client and result.exit_code is not None:
        result.rows += client.rows()
    return result
