"""The studies' own figures. Each module has a function `figure`."""

from importlib import import_module
from pathlib import Path


def draw(name: str, path: Path, *data: object) -> None:
    """Imports the figure's module only now, as matplotlib is slow to load."""
    import_module(f"{__name__}.{name}").figure(*data).savefig(path)
