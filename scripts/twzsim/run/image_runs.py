"""Runs that start from a user's NVM image, and those that also leave their NVM in it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from twzsim.base import abi, host_limits, interrupts
from twzsim.errors import HostError, InputError, TwzsimError
from twzsim.guest import checkpoint_settings as settings
from twzsim.guest import identity
from twzsim.guest.console import INPUT
from twzsim.machine.parameters import parameter
from twzsim.run.job import Job
from twzsim.run.measurements import HANDOVER, MARKS, Mark, read_marks
from twzsim.run.results import Result
from twzsim.run.simulation import simulate
from twzsim.store import checkpoint, medium, nvm_image

_PAGES = "nvm.pages"
_KEPT = "The image keeps its checkpoint, which only a run with checkpoint.interval restores."
_UNCHECKED = (
    "The checkpoint is from a twzsim that recorded only the program's name and arguments. It runs"
    " its own copy of the program, whatever has become of the source."
)


def starting_from(job: Job, image: Path, name: Path, contents: Callable[[], bytes]) -> Job:
    """Refuses to restore one program in the name of another. `contents` is identity.contents."""
    job = replace(job, image=image)
    with medium.opened(image, str(name)) as opened:
        found = checkpoint.unfinished(opened)
    if not settings.enabled(job.machine):
        return replace(job, notes=(*job.notes, _KEPT)) if found else job
    given = contents()
    builds = {
        pointers: identity.of(job.program.name, job.arguments, given, pointers.encode())
        for pointers in parameter("guest.pointers").choices
    }
    job = replace(job, identity=builds[str(job.machine.values["guest.pointers"])])
    if found is None or found.program == job.identity:
        return job
    if found.program == identity.of(job.program.name, job.arguments):
        # Its copy of twix reads the console with gem5's m5_read_file.
        host = {**job.host, "host.readfile": INPUT}
        return replace(job, host=host, notes=(*job.notes, _UNCHECKED))
    for pointers, other in builds.items():
        if found.program == other:
            note = f"The checkpoint's copy of the program has guest.pointers = {pointers}."
            machine = job.machine.changed({"guest.pointers": pointers})
            return replace(job, machine=machine, identity=other, notes=(*job.notes, note))
    raise InputError(
        f"{name} holds the checkpoint of another program, of an earlier edit of this one, or of"
        " other arguments; run that to its end, or drop it with `twzsim image forget`"
    )


def _save(job: Job, folder: Path, stop: Mark) -> None:
    assert job.image
    seconds = stop["cycles"] * job.machine.cycle_picoseconds() // 10**12
    with host_limits.explained():
        nvm_image.commit(job.image, nvm_image.read_pages(folder / _PAGES), seconds)


def _with_fate(error: BaseException, fate: str) -> BaseException:
    if isinstance(error, TwzsimError):
        return type(error)(f"{error}\n{fate}", **error.details)
    if isinstance(error, KeyboardInterrupt):
        return KeyboardInterrupt(fate)
    error.add_note(fate)
    return error


def simulate_and_save(job: Job, name: Path, folder: Path, say: Callable[[str], None]) -> Result:
    """However the guest ends, the image then has what it made durable. Hold nvm_image.exclusive."""
    job = replace(job, host={**job.host, "host.save_nvm": 1}, stop=folder / interrupts.STOP)
    for earlier in (MARKS, _PAGES):
        (folder / earlier).unlink(missing_ok=True)
    unchanged = f"{name} is unchanged: it has nothing of this run."
    failure: BaseException | None = None
    with interrupts.gentle(folder) as interruption:
        try:
            with host_limits.explained():
                result = simulate(job, folder, say)
        except (Exception, KeyboardInterrupt) as error:
            failure = error
        try:
            marks = read_marks(folder)  # an engine writes its stop only after the pages
            if marks[-1]["reason"] == HANDOVER:
                raise HostError("gem5 did not take the machine over")
        except HostError as error:
            raise _with_fate(failure or error, unchanged) from None
        try:
            _save(job, folder, marks[-1])
        except (HostError, KeyboardInterrupt) as error:
            raise _with_fate(error, unchanged) from None
    if interruption.came:
        failure = KeyboardInterrupt()
    if failure is None:
        return result
    exited = any((mark["event"], mark.get("item")) == ("end", abi.WORK_PROGRAM) for mark in marks)
    kept = "all that the program wrote" if exited else "what was durable, as after a power cut"
    raise _with_fate(failure, f"{name} keeps {kept}.")
