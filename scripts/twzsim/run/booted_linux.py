"""gem5's checkpoints after Linux's boot. Each serves every program and CPU model."""

from collections.abc import Mapping
from pathlib import Path

from twzsim.base import abi, progress
from twzsim.base.files import digest, digest_of, locked
from twzsim.base.paths import build_folder
from twzsim.build import cache
from twzsim.machine.parameters import Parameters, Value, set_up_keys, taken_by
from twzsim.run.engines import Engine
from twzsim.run.job import CHECKPOINT, Job, on_atomic_cpu
from twzsim.run.measurements import read_marks
from twzsim.run.readback import require_success
from twzsim.store import nvm_image


def _seen_while_booting() -> set[str]:
    return set_up_keys() & taken_by("board", "dram", "linux")


def name(engine: Engine, machine: Parameters, files: Mapping[str, Value]) -> str:
    assert engine.choice.gem5
    plugin = sorted([*engine.folder.glob("*.py"), *engine.folder.glob("twzsim_gem5/*.*")])
    nvm = str(files["host.nvm_image"])
    board = engine.choice.board
    return digest_of(
        [
            board and [board.digest, board.typed(machine.values)],
            [engine.choice.gem5.key, digest(*plugin)],
            digest(Path(str(files["host.kernel"])), Path(str(files["host.boot_image"]))),
            nvm and nvm_image.digest(Path(nvm)),
            {key: machine.values[key] for key in _seen_while_booting()},
        ]
    )


def folder_for(job: Job, files: Mapping[str, Value]) -> Path:
    """Boots, unless an earlier run has. `files` are the settings from linux/boot.py."""
    atomic = on_atomic_cpu(job, _seen_while_booting() | {"run.timeout", "run.hang_time"})

    def boot(draft: Path) -> None:
        draft.mkdir()
        values = {
            **atomic.machine.values,
            **files,
            "host.checkpoint": str(draft / CHECKPOINT),
            "host.checkpoint_item": abi.WORK_BOOTED,
        }
        with progress.step("booting Linux on gem5, once") as step:
            atomic.engine.launch("guest", values, draft, step.say)
        if (marks := read_marks(draft))[-1]["reason"] != "checkpoint":
            require_success(atomic, draft, marks)

    path = build_folder() / "linux" / f"booted-{name(job.engine, job.machine, files)}"
    path.parent.mkdir(exist_ok=True)
    with locked(path.with_suffix(".lock")):
        return cache.made(path, boot)
