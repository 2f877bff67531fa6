"""Lays out a run's folder, and gives the engine its settings."""

import shutil
from pathlib import Path

from twzsim.base import abi
from twzsim.base.interrupts import STOP
from twzsim.guest import boot_image, code_pages
from twzsim.guest.console import INPUT
from twzsim.linux import boot as linux_boot
from twzsim.linux import logs as linux_logs
from twzsim.machine.parameters import Value
from twzsim.run import checkpoint_reports as reports
from twzsim.run import folders, profiles, traces, twix_notes
from twzsim.run.job import Job
from twzsim.run.measurements import MARKS
from twzsim.store import nvm_image

_GUEST_FILES = (
    "console",
    "kernel.log",
    "records",
    MARKS,
    INPUT,
    reports.FILE,
    code_pages.FILE,
    twix_notes.FILE,
    linux_logs.SERIAL,
)
_LINUX_TURN = 16 * 10**9  # ps: half of CFS's longest period, and a tick


def _clear(folder: Path) -> None:
    for name in (folders.WRITTEN, "stats", "board"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in (folders.PROGRAM, *traces.FILES, *profiles.FILES, *_GUEST_FILES):
        (folder / name).unlink(missing_ok=True)


def _linux_settings(job: Job, folder: Path) -> dict[str, Value]:
    values = linux_boot.settings(job.kernel_file, job.program, job.machine)
    piped = job.input.whole() if job.input else b""
    (folder / INPUT).write_bytes(linux_boot.request(job.program, job.arguments, piped))
    return values


def _twz_settings(job: Job, folder: Path) -> dict[str, Value]:
    if job.stop is None:
        (folder / STOP).unlink(missing_ok=True)  # a command that was killed may have left it
    (folder / "boot.img").write_bytes(
        boot_image.build(job.program, job.arguments, job.machine, job.identity, job.same_run)
    )
    if job.input:
        job.input.offer(folder)
    else:
        (folder / INPUT).write_bytes(b"")
    image = job.image
    if image is None and job.machine.number("nvm.size"):
        image = folder / "nvm.superblock"
        image.write_bytes(nvm_image.superblock(*map(job.machine.number, nvm_image.SIZES)))
    return {
        "host.kernel": str(job.kernel_file),
        "host.boot_image": str(folder / "boot.img"),
        "host.boot_address": abi.BOOT_ADDRESS,
        "host.nvm_base": boot_image.nvm_base(job.machine),
        "host.nvm_image": str(image or ""),
        **({"host.gdb": 1} if job.debug_sources else {}),
    }


def _hang_time(job: Job) -> int:
    """A thread may spin for its whole turn while the one that it awaits has no core."""
    turn = _LINUX_TURN if job.program.linux else job.machine.number("guest.timer")
    return max(job.machine.number("run.hang_time"), 2 * turn)


def settings(job: Job, folder: Path) -> dict[str, Value]:
    """Writes the run's inputs into its folder, and gives the engine's settings."""
    _clear(folder)
    values = (_linux_settings if job.program.linux else _twz_settings)(job, folder)
    values["run.hang_time"] = _hang_time(job)
    if job.program.readfile:
        values["host.readfile"] = str(job.program.readfile)
    if job.handover is not None:
        values["host.hand_over"] = job.handover
    if job.profile:
        values["host.profile"] = 1
    if kept := folders.keeper_of(folder):
        values["host.statistics"] = 1
    if job.program.executable and (kept or job.debug_sources):
        folders.keep_program(job.program.executable, folder)
    return {**job.machine.values, **values, **job.host}
