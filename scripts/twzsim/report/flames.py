"""A region's call paths as the boxes of a flame graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_NARROWEST = 0.002
_DEEPEST = 64


class Box(NamedTuple):
    function: str
    file: str
    cycles: int
    depth: int
    start: float  # these two are shares of the whole
    width: float


@dataclass
class _Node:
    cycles: int = 0
    callees: dict[tuple[str, str], "_Node"] = field(default_factory=dict)


def _boxes(node: _Node, depth: int, start: int, total: int) -> Iterator[Box]:
    for name, callee in sorted(node.callees.items(), key=lambda each: -each[1].cycles):
        if callee.cycles >= _NARROWEST * total and depth < _DEEPEST:
            yield Box(*name, callee.cycles, depth, start / total, callee.cycles / total)
            yield from _boxes(callee, depth + 1, start, total)
        start += callee.cycles


def boxes(call_paths: Iterable[dict[str, Any]]) -> list[Box]:
    root = _Node()
    for path in call_paths:
        node = root
        root.cycles += path["cycles"]
        for name in zip(path["functions"], path["files"], strict=True):
            node = node.callees.setdefault(name, _Node())
            node.cycles += path["cycles"]
    if not root.cycles:
        return []
    return [Box("all", "", root.cycles, 0, 0, 1), *_boxes(root, 1, 0, root.cycles)]
