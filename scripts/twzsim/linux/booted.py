"""gem5's checkpoints after Linux's boot. Each serves every program and CPU model."""

from collections.abc import Callable, Mapping
from pathlib import Path

from twzsim import cache, nvm_image, progress
from twzsim.engines import Engine
from twzsim.files import digest, digest_of, locked
from twzsim.parameters import Parameters, Value
from twzsim.paths import build_folder

# Linux can see these while it boots. All else is timing, which the atomic CPU ignores.
KEYS = ("cpu.clock", "cpu.cores", "dram.size", "nvm.size", "guest.seed", "linux.")


def name(engine: Engine, machine: Parameters, files: Mapping[str, Value]) -> str:
    """`files` are boot.settings: the loader, and the kernel with its command line and root."""
    assert engine.choice.gem5
    plugin = sorted([*engine.folder.glob("*.py"), *engine.folder.glob("twzsim_gem5/*.*")])
    nvm = str(files["host.nvm_image"])
    return digest_of(
        [
            [engine.choice.gem5.key, digest(*plugin)],
            digest(Path(str(files["host.kernel"])), Path(str(files["host.boot_image"]))),
            nvm and nvm_image.digest(Path(nvm)),
            {key: value for key, value in machine.values.items() if key.startswith(KEYS)},
        ]
    )


def folder(key: str, boot: Callable[[Path, Callable[[str], None]], None]) -> Path:
    """`boot` fills a folder, unless an earlier run has done so."""

    def make(draft: Path) -> None:
        draft.mkdir()
        with progress.step("booting Linux on gem5, once") as step:
            boot(draft, step.say)

    path = build_folder() / "linux" / f"booted-{key}"
    path.parent.mkdir(exist_ok=True)
    with locked(path.with_suffix(".lock")):
        return cache.made(path, make)
