"""How a study asks for a figure. report/plots draws it, and the caller joins the two."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Draw = Callable[..., None]  # takes the figure's name, its file, and then its data


@dataclass(frozen=True)
class Plots:
    folder: Path
    draw: Draw

    def save(self, name: str, *data: object) -> Path:
        self.folder.mkdir(exist_ok=True)
        path = self.folder / f"{name}.svg"
        self.draw(name, path, *data)
        return path
