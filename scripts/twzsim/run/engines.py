"""The two engines, behind one way to start them."""

import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from twzsim import __version__
from twzsim.base import host_limits, processes, progress
from twzsim.build import gem5, products
from twzsim.errors import BoardError, HostError, InputError, unknown
from twzsim.machine import presets
from twzsim.machine.boards import Board
from twzsim.machine.parameters import Parameters, Value

ENGINES = ("auto", "quick", "gem5")
LOG = "engine.log"
COMMAND = "command"
_REFUSAL = "refusal"  # configs/gem5/run_guest.py
CPUS = ("o3", "timing", "atomic")
# O3 asserts at 1,500 instructions, which include those in its front end and the squashed.
_O3_WINDOW = 1100
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 60  # for an engine that is too stuck to notice its own timeout
# Has a gem5 that already runs do the work. It calls its argument meanwhile, and gives the status.
Delegate = Callable[[Callable[[], None]], int]


@dataclass(frozen=True)
class Choice:
    """An engine that exists and suits, but may not be built yet."""

    gem5: gem5.Gem5 | None
    cpu: str
    board: Board | None = None

    @property
    def name(self) -> str:
        return "gem5" if self.gem5 else "quick"

    def check(self, machine: Parameters) -> None:
        """Refuses a machine that would abort the engine."""
        window = machine.number("cpu.rob_entries") + machine.number("cpu.store_queue")
        if self.gem5 and self.cpu == "o3" and window > _O3_WINDOW:
            raise InputError(
                f"cpu.rob_entries and cpu.store_queue come to {window:,}, and gem5's O3 CPU can"
                f" keep only {_O3_WINDOW:,} in flight; lower them, or use --engine quick"
            )

    def check_options(self, profile: bool, sample: bool) -> None:
        if (profile or sample) and self.cpu != "o3":
            option = "--profile" if profile else "--sample"
            raise InputError(f"{option} follows a pipeline, and the {self.cpu} CPU has none")
        if sample and profile:
            raise InputError("--sample times only windows, so it can give no --profile")
        if sample and self.board and self.board.script is not None:
            raise InputError("--sample starts gem5 for each window, so give the script to --board")


def choose(
    engine: str = "auto",
    cpu: str | None = None,
    binary: str | None = None,
    board: Board | None = None,
) -> Choice:
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if cpu is not None and cpu not in CPUS:
        raise unknown("CPU", cpu, CPUS)
    name = None if engine == "quick" else gem5.named(binary)
    if name is not None:
        found = gem5.inspect(name)
        if board:
            found.require_latest("a board of your own")
        return Choice(found, cpu or "o3", board)
    if board and engine == "quick":
        raise InputError(f"the board {board.name} is gem5's, so the quick engine cannot run it")
    if engine == "gem5" or board:
        raise InputError("no gem5 was found; name one with --gem5 or GEM5, or put gem5.opt on PATH")
    if cpu not in (None, "o3"):
        raise InputError(f"the {cpu} CPU needs gem5; the quick engine estimates only the O3 CPU")
    return Choice(None, "o3")


@dataclass(frozen=True)
class Engine:
    choice: Choice
    folder: Path  # its programs, and the kernel

    @property
    def name(self) -> str:
        return self.choice.name

    @property
    def kernel(self) -> Path:
        return self.folder / "kernel.elf"

    def quick(self) -> "Engine":
        """gem5's folder has that one too."""
        return replace(self, choice=Choice(None, "o3"))

    def provenance(self) -> dict[str, Any]:
        found = self.choice.gem5
        facts: dict[str, Any] = {"twzsim": __version__, "build": self.folder.name}
        if found:
            facts |= {"gem5": found.version, "gem5_compiled": found.compiled}
            facts |= {} if found.tested else {"gem5_untested": True}
        else:
            facts["unicorn"] = version("unicorn")
        if board := self.choice.board:
            facts["board"] = {"name": board.name, "digest": board.digest}
        return facts | {"cpu": self.choice.cpu, "estimate": found is None}

    def _command(self, task: str, settings: Mapping[str, Value], out: Path) -> list[str]:
        if self.choice.gem5 is None:
            path = out / "settings"
            path.write_bytes(b"".join(os.fsencode(f"{k}={v}\0") for k, v in settings.items()))
            return [str(self.folder / f"twzsim-{task}"), str(path)]
        path = out / "settings.json"
        extra: dict[str, object] = {"host.cpu": self.choice.cpu, "host.plugin": str(self.folder)}
        (out / _REFUSAL).unlink(missing_ok=True)
        if board := self.choice.board:
            extra |= {**board.typed(settings), "host.board": str(board.write(out / "board"))}
            extra |= {} if board.script is None else {"host.scripted": 1}
        path.write_text(json.dumps({**settings, **extra}, indent=1))
        script = self.folder / f"run_{task}.py"
        return [
            str(self.choice.gem5.binary),
            f"--outdir={out}",
            "--listener-mode=off",
            str(script),
            str(path),
        ]

    def command(self, task: str, settings: Mapping[str, Value], out: Path) -> list[str]:
        """Runs `task` (guest or probe) in the folder `out`, under `environment`."""
        command = self._command(task, {**settings, "host.folder": str(out)}, out)
        (out / COMMAND).write_text(shlex.join(command) + "\n", errors="surrogateescape")
        return command

    def require_success(self, status: int, settings: Mapping[str, Value], out: Path) -> None:
        if status == -signal.SIGINT:
            raise KeyboardInterrupt
        if status != 0 and self.choice.gem5 and (out / _REFUSAL).exists():
            raise BoardError((out / _REFUSAL).read_text())
        if status != 0:
            failure = f"the {self.name} engine failed ({_cause(status, out / LOG)})"
            failure += f" on the board {self.choice.board.name}" if self.choice.board else ""
            raise host_limits.engine_failure(failure, settings)

    def launch(
        self,
        task: str,
        settings: Mapping[str, Value],
        out: Path,
        say: Callable[[str], None],
        watch: Callable[[], None] | None = None,
        stop: Path | None = None,
        delegate: Delegate | None = None,
    ) -> float:
        """Returns the host seconds."""
        command = self.command(task, settings, out)
        log, counter = out / LOG, out / "progress"
        started = time.monotonic()
        deadline = started + int(settings["run.timeout"]) / 1e12 + _GRACE_SECONDS

        def tick() -> None:
            if watch:
                watch()
            saving = stop and (out / "nvm.pages").exists()
            if time.monotonic() > deadline and "host.gdb" not in settings and not saving:
                raise HostError(f"{self.name} stopped responding:\n{processes.tail(log)}")
            # The engine may rewrite it between two reads, which then give parts of two lines.
            if counter.exists() and (words := counter.read_text().split()):
                say(f"{int(words[0]):,} instructions")

        if self.choice.board and self.choice.board.script is not None:
            delegate = partial(_await_script, self.choice.board.script)
        if delegate:
            status = delegate(tick)
        else:
            status = processes.run(command, log, tick, environment(), stop=stop)
        counter.unlink(missing_ok=True)
        self.require_success(status, settings, out)
        return time.monotonic() - started


def _await_script(link: int, tick: Callable[[], None]) -> int:
    """twzsim_gem5.script waits for one byte, and closes the link when the guest has ended."""
    os.write(link, b"!")
    while not select.select([link], [], [], _POLL_SECONDS)[0]:
        tick()
    return 0


def environment() -> dict[str, str]:
    """gem5 embeds a Python of its own, which must not see ours."""
    ours = {"PYTHONDONTWRITEBYTECODE": "1", "TWZSIM_PARENT": str(os.getpid())}
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | ours


def _cause(status: int, log: Path) -> str:
    how = f"status {status}" if status > 0 else str(signal.strsignal(-status))
    lines = log.read_text(errors="replace").splitlines()
    telling = [
        line for line in lines if any(word in line for word in ("fatal:", "panic:", "Assertion"))
    ]
    return f"{how}: {telling[0] if telling else processes.tail(log, 8)}"


def self_check(engine: Engine) -> list[str]:
    """The instructions that give other results on this gem5 than on the host"""
    on_host = subprocess.run([engine.folder / "self_check"], capture_output=True, check=True)
    guest = str(engine.folder / "self_check.elf")
    settings = {
        **presets.machine().values,
        "nvm.size": 0,
        "host.kernel": guest,
        "host.boot_image": guest,  # unused, but the board loads one
        "host.boot_address": 16 << 20,
    }
    with tempfile.TemporaryDirectory() as name, progress.step("trying this gem5") as step:
        answer = Path(name, "console")
        answer.touch()
        engine.launch("self_check", settings, Path(name), step.say)
        on_gem5 = answer.read_bytes().splitlines()
    wrong = [line for line in on_host.stdout.splitlines() if line not in on_gem5]
    return [line.decode().rpartition(" ")[0].replace("%%", "%") for line in wrong]


def _prepare_untested(choice: Choice, found: gem5.Gem5) -> Engine:
    try:
        engine = Engine(replace(choice, board=None), products.plugin(found))
        passed = products.plugin_folder(found) / f"passed-{engine.folder.name}"
        wrong = [] if passed.exists() else self_check(engine)
    except HostError as error:
        why = f"with which the plug-in does not work: {error}"
        raise gem5.unsupported(found.binary, found.version, why) from error
    if wrong:
        raise gem5.unsupported(found.binary, found.version, f"which gets `{wrong[0]}` wrong")
    passed.touch()
    return replace(engine, choice=choice)


def prepare(choice: Choice) -> Engine:
    if choice.gem5 and not choice.gem5.tested:
        return _prepare_untested(choice, choice.gem5)
    return Engine(choice, products.plugin(choice.gem5) if choice.gem5 else products.quick())
