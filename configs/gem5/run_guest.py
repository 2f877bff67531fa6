"""Run by gem5 for a guest program. twzsim_gem5.monitor lists the settings."""

import launch  # isort: split

import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import board
import m5
from twzsim_gem5 import monitor, takeover
from twzsim_gem5.tracing import UnknownFlagError

values = launch.SETTINGS


def on_our_board() -> monitor.Monitor:
    layout = board.make(values)
    takeover.begin(values)
    m5.instantiate()
    return monitor.Monitor(layout, values)


def on_the_users_board(path: Path) -> Any:
    from twzsim_gem5 import stdlib  # noqa: PLC0415 - the library is slow to import

    sys.path.insert(0, str(path.parent))
    del sys.modules["board"], sys.modules["launch"]  # the user may have such modules
    built = runpy.run_path(str(path))["build"](stdlib.Machine(values))
    if not isinstance(built, stdlib.Board):
        raise TypeError(f"build() must return a twzsim_gem5.stdlib.Board, not {built!r}")
    built._pre_instantiate()
    m5.instantiate()
    built._post_instantiate()
    return built._monitor


def refusal(error: Exception) -> str:
    own = launch.FOLDER / "board"
    frames = traceback.extract_tb(error.__traceback__)
    places = [frame for frame in frames if own in Path(frame.filename).parents]
    where = [f"{Path(each.filename).relative_to(own)}, line {each.lineno}: " for each in places]
    name = Path(values["host.board"]).name
    return f"the board {name} failed: {''.join(where[-1:])}{type(error).__name__}: {error}"


def start() -> Any:
    try:
        if "host.board" in values:
            return on_the_users_board(Path(values["host.board"]))
        return on_our_board()
    except Exception as error:
        if "host.board" in values or isinstance(error, UnknownFlagError):
            said = str(error) if isinstance(error, UnknownFlagError) else refusal(error)
            Path(m5.options.outdir, "refusal").write_text(said, errors="replace")
        raise


watcher = start()
watcher.finish("crash", m5.simulate().getCause())  # unless the monitor itself has left the loop
