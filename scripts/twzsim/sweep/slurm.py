"""Runs points as Slurm job arrays. slurm-jobs.json lists those submitted and not yet collected.

An array's % limit is for that array alone. So `parallel` is shared out among lanes, and each array
waits for the one before it in its lane. The bound then holds after --detach too.
"""

import json
import os
import pickle
import shlex
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from twzsim.base.files import write_json
from twzsim.build import cache
from twzsim.errors import HostError, InputError
from twzsim.run.folders import FAILURE
from twzsim.run.measurements import HANDOVER
from twzsim.run.window import Window
from twzsim.sweep import cluster, plan, slurm_options
from twzsim.sweep.slurm_options import Slurm

_JOBS = "slurm-jobs.json"
_LOGS = "slurm"
_LARGEST_ARRAY = 1000  # each job reads its whole array's points
_POLL_SECONDS = 2
_INHERITED = ("PYTHONPATH", "TWZSIM_CACHE", "XDG_CACHE_HOME")  # even with export = "NONE"

Jobs = dict[str, str]  # IDs by point
_T = TypeVar("_T", bound=plan.Task | Window)
_WINDOW_MEMORY = 2 << 30  # beside the guest's own


@dataclass
class _Lane:
    width: int
    after: list[str]  # the jobs that its next array waits for
    points: int = 0


def require(out: Path) -> None:
    cluster.require()
    if not str(out.resolve()).isprintable() or {"%", "\\"} & set(str(out.resolve())):
        raise InputError("Slurm cannot write its logs below a path with %, \\ or line breaks")


def submitted(out: Path) -> Jobs:
    return dict(json.loads((out / _JOBS).read_text())) if (out / _JOBS).exists() else {}


def _record(jobs: Jobs, out: Path) -> None:
    if jobs:
        write_json(out / _JOBS, jobs)
    else:
        (out / _JOBS).unlink(missing_ok=True)  # which frees what the cache keeps for them


def _is_queued(job: str, states: dict[str, str]) -> bool:
    return job in states and states[job] not in cluster.ENDED


def _submit_array(batch: list[_T], width: int, flags: Sequence[str], out: Path) -> list[str]:
    """One point is a plain job, since a cluster may have no arrays."""
    points = out / _LOGS / f"{uuid.uuid4().hex}.pickle"
    points.parent.mkdir(exist_ok=True)
    points.write_bytes(pickle.dumps(batch))
    variables = [f"{name}={os.environ[name]}" for name in _INHERITED if name in os.environ]
    command = [sys.executable, "-P", "-m", "twzsim.sweep.node", str(points)]
    script = "".join(f"export {shlex.quote(each)}; " for each in variables)
    array = [f"--array=0-{len(batch) - 1}%{width}"] if len(batch) > 1 else []
    log = out / _LOGS / ("%A_%a.log" if array else "%j.log")
    options = [*array, f"--output={log}", f"--error={log}"]
    try:
        job = cluster.submit([*flags, *options, f"--wrap={script}exec {shlex.join(command)}"])
    except (HostError, KeyboardInterrupt):
        points.unlink()  # if the job exists after all, it must not run its points a second time
        raise
    return [f"{job}_{index}" for index in range(len(batch))] if array else [job]


def _submit(tasks: list[_T], settings: Slurm, flags: Sequence[str], jobs: Jobs, out: Path) -> None:
    size = min(max(cluster.array_limit(), 1), _LARGEST_ARRAY)
    states = cluster.states() if jobs else {}
    earlier = sorted({job.partition("_")[0] for job in jobs.values() if _is_queued(job, states)})
    parallel = min(settings.parallel, len(tasks))
    lanes = [_Lane(min(size, parallel - first), earlier) for first in range(0, parallel, size)]
    write_json(out / _JOBS, jobs)
    cache.pin(out / _JOBS)
    left = tasks
    while left:
        lane = min(lanes, key=lambda each: each.points / each.width)
        # A narrow lane takes fewer points, so that it ends with the others.
        count = size * lane.width // lanes[0].width
        batch, left = left[:count], left[count:]
        for task in batch:
            (task.folder / FAILURE).unlink(missing_ok=True)
        waits = [f"afterany:{job}" for job in lane.after]
        waits += [settings.dependency] if settings.dependency else []
        dependency = [f"--dependency={','.join(waits)}"] if waits else []
        new = _submit_array(batch, lane.width, [*flags, *dependency], out)
        jobs.update(zip((task.name for task in batch), new, strict=True))
        _record(jobs, out)
        lane.after, lane.points = [new[0].partition("_")[0]], lane.points + len(batch)


def _ended(tasks: list[_T], jobs: Jobs, out: Path) -> list[_T]:
    states = cluster.states() if tasks else {}
    ended = [task for task in tasks if not _is_queued(jobs[task.name], states)]
    for task in ended:
        if not task.finished() and not (task.folder / FAILURE).exists():
            job = jobs[task.name]
            log = out / _LOGS / f"{job}.log"
            error = f"Slurm job {job} left no result"
            error += f": it ended as {states[job]}" if job in states else ""
            error += f"; its log is {log}" if log.exists() else ""
            task.folder.mkdir(parents=True, exist_ok=True)
            write_json(task.folder / FAILURE, {"error": error})
    return ended


def run(
    tasks: list[_T], settings: Slurm, flags: Sequence[str], out: Path, wait: bool
) -> Iterator[_T]:
    """Submits the points that have no job, and yields those whose jobs have ended.

    An interrupt cancels the others.
    """
    jobs, left = submitted(out), tasks
    try:
        if fresh := [task for task in tasks if task.name not in jobs]:
            _submit(fresh, settings, flags, jobs, out)
        while True:
            for task in _ended(left, jobs, out):
                del jobs[task.name]
                yield task
            left = [task for task in left if task.name in jobs]
            if not left or not wait:
                break
            time.sleep(_POLL_SECONDS)
        if others := jobs.keys() - {task.name for task in left}:  # of earlier grids
            states = cluster.states()
            for name in [name for name in others if not _is_queued(jobs[name], states)]:
                del jobs[name]
    except KeyboardInterrupt:
        # The last first, or a waiting array would start when the one before it is cancelled.
        names = [task.name for task in reversed(left) if task.name in jobs]
        if names and cluster.cancel([jobs[name] for name in names]):
            for name in names:
                del jobs[name]
        raise
    finally:
        _record(jobs, out)


def run_windows(windows: list[Window], out: Path) -> Iterator[Window]:
    """The Cluster of --sample. Variables such as SBATCH_PARTITION give any further options."""
    if not windows:
        return
    files = max((list((each.folder / HANDOVER).iterdir()) for each in windows), key=_bytes_in)
    settings = Slurm(memory=_WINDOW_MEMORY + 2 * _bytes_in(files))
    flags = slurm_options.flags(settings, int(windows[0].settings["run.timeout"]))
    try:
        yield from run(windows, settings, flags, out, wait=True)
    finally:
        if left := submitted(out):  # one has failed, and the others' inputs are about to go
            cluster.cancel(list(left.values()))
            _record({}, out)


def _bytes_in(files: list[Path]) -> int:
    return sum(file.stat().st_blocks * 512 for file in files)
