"""gem5's run of one window, here or on a cluster's node."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from twzsim.base.files import write_json
from twzsim.errors import TwzsimError
from twzsim.machine.parameters import Value
from twzsim.run.engines import Delegate, Engine
from twzsim.run.folders import FAILURE

_DONE = "done"


@dataclass(frozen=True)
class Window:
    engine: Engine
    settings: Mapping[str, Value]
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def finished(self) -> bool:
        return (self.folder / _DONE).exists()

    def run(self, delegate: Delegate | None = None) -> None:
        self.engine.launch("guest", self.settings, self.folder, lambda _: None, delegate=delegate)

    def execute(self) -> None:
        """On a node, which leaves its outcome in the folder"""
        try:
            self.run()
            (self.folder / _DONE).touch()
        except TwzsimError as error:
            write_json(self.folder / FAILURE, {"error": str(error)})


# Runs windows that lie in that folder, and yields each when it has ended.
Cluster = Callable[[list[Window], Path], Iterator[Window]]
