"""Which program a checkpoint belongs to.

It goes by what the user gave and not by what was built from that, so that a checkpoint outlives a
change of twzsim's compiler or libraries.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from twzsim.build import libc_rule
from twzsim.guest.file_tree import Tree
from twzsim.guest.manifests import Source


def _own_files(source: Source) -> Iterator[bytes]:
    """Without the system's headers, the preprocessor finds only the user's."""
    manifest = source.manifest
    files = [*manifest.sources, *(f for each in manifest.modules.values() for f in each.sources)]
    names = [*files, *libc_rule.included(source.folder, files, ["-nostdinc"])]
    paths = dict.fromkeys(source.folder / name for name in names)
    return (path.read_bytes() for path in paths if os.path.isfile(path))


def _files_of(root: Tree) -> Iterator[bytes]:
    nodes = [root.root]
    for node in nodes:  # grows as it goes
        names = sorted(node.children)
        yield from (b"/".join(names), node.data)
        nodes += [node.children[name] for name in names]


def _digest(parts: Iterable[bytes]) -> bytes:
    return sha256(b"".join(sha256(part).digest() for part in parts)).digest()


def contents(source: Source) -> bytes:
    own = _own_files(source) if source.built is None else [source.built]
    root = _files_of(source.root) if source.root else ()
    environment = (os.fsencode(f"{name}={value}") for name, value in source.environment.items())
    given = (
        f"{place} {source.host_files.facts[place]['sha256']}".encode()
        for place in source.host_files.given
    )
    readfile = [source.readfile.name.encode()] if source.readfile else []
    return _digest([_digest(own), _digest([*root, *environment, *given, *readfile])])


def of(name: str, arguments: Sequence[str], *rest: bytes) -> int:
    """A checkpoint from twzsim's first release has no `rest`."""
    words = b"\0".join([*map(os.fsencode, [name, *arguments]), *rest])
    return int.from_bytes(sha256(words).digest()[:8], "little")
