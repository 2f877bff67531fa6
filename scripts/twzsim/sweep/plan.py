"""Builds all that a sweep needs, and names each point's folder by what decides its result."""

import shutil
from dataclasses import dataclass, replace
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

from twzsim.base import host_limits
from twzsim.base.files import digest, digest_of, write_json
from twzsim.errors import BoardError, GuestError, HostError, InputError
from twzsim.guest import identity
from twzsim.guest.compiling import compile_program
from twzsim.linux import userland
from twzsim.machine.parameters import Value
from twzsim.run import engines, image_runs
from twzsim.run.folders import FAILURE, RESULT
from twzsim.run.job import Job
from twzsim.run.options import guest_choices, kernel_for
from twzsim.run.piped import Input
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image
from twzsim.sweep.axes import describe
from twzsim.sweep.spec import Spec


@dataclass(frozen=True)
class Task:
    coordinates: dict[str, Value]
    job: Job
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def finished(self) -> bool:
        return (self.folder / RESULT).exists()

    def execute(self) -> None:
        """Leaves result.json or failure.json, each whole or not at all, here or on a node."""
        shutil.rmtree(self.folder, ignore_errors=True)
        try:
            write_json(self.folder / RESULT, simulate(self.job, self.folder).document())
        except (GuestError, HostError, BoardError) as error:
            if lack := host_limits.lack_of_room(error, self.folder):
                raise lack from error
            write_json(self.folder / FAILURE, {**error.details, "error": str(error)})


def _identity(job: Job, kernel: str) -> str:
    """Linux gets its input whole. What other guests took of theirs, forget_other_input compares."""
    piped = job.input.whole() if job.input and job.program.linux else b""
    gem5, board = job.engine.choice.gem5, job.engine.choice.board
    return digest_of(
        [
            {key: value for key, value in job.machine.values.items() if key != "run.timeout"},
            [job.engine.folder.name, gem5 and gem5.key, job.engine.choice.cpu, kernel],
            [[file.name, file.path.name, file.trusted] for file in job.program.files],
            [job.program.name, job.arguments, job.image and job.image.name],
            job.program.client and job.program.client.name,
            [board and board.digest, job.program.readfile and job.program.readfile.name],
            job.table and job.table.model_dump(),
            [sha256(piped).hexdigest(), job.profile, job.sample],
        ]
    )


def _keep_image(image: Path, inputs: Path) -> Path:
    """A copy, so that a later run on the user's image changes no point."""
    inputs.mkdir(exist_ok=True)
    draft = inputs / "image.draft"
    nvm_image.copy(image, draft)
    return draft.replace(inputs / f"{nvm_image.digest(draft)}.img")


def tasks(spec: Spec, piped: Input, out: Path) -> list[Task]:
    prepare = cache(engines.prepare)
    program = cache(lambda name, *how: compile_program(spec.sources[name], *how))
    image = _keep_image(spec.image, out / "inputs") if spec.image else None
    linux_program = cache(lambda name: userland.compile_program(spec.sources[name]))
    kernels = {each: kernel_for(each, spec.kernels) for each in {p.system for p in spec.points}}
    digests = {system: digest(path) if path else "" for system, path in kernels.items()}
    contents = {
        name: cache(partial(identity.contents, each)) for name, each in spec.sources.items()
    }
    planned: dict[str, Task] = {}
    for point in spec.points:
        engine = replace(prepare(replace(point.choice, cpu="o3")), choice=point.choice)
        machine = point.machine
        kernel = digests[point.system]
        if point.system == "linux":
            compiled = linux_program(point.workload)
        else:
            compiled = program(point.workload, engine.folder, *guest_choices(machine))
        if (
            machine.values["run.fast_forward"] == "auto"
            and point.choice.gem5
            and compiled.has_set_up
        ):
            machine = machine.changed({"run.fast_forward": "on"})
        job = Job(
            engine,
            machine,
            compiled,
            point.arguments,
            kernels[point.system],
            table=spec.sources[point.workload].manifest.table,
            profile=spec.profile,
            sample=spec.sample,
            input=piped,
        )
        if image and spec.image:
            job = image_runs.starting_from(job, image, spec.image, contents[point.workload])
        task = Task(point.coordinates, job, out / "points" / _identity(job, kernel))
        if task.name in planned:
            twin = describe(planned[task.name].coordinates)
            raise InputError(f"{describe(point.coordinates)} is the same point as {twin}")
        planned[task.name] = task
    return list(planned.values())


def forget_other_input(task: Task) -> None:
    piped = task.job.input
    if (
        piped
        and not task.job.program.linux
        and task.finished()
        and not piped.agrees_with(task.folder)
    ):
        (task.folder / RESULT).unlink()
