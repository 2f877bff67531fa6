"""The files that a program finds under twix, and the archive that guest-kernel/abi/twz/abi/twix.h
describes."""

import os
import stat
from collections.abc import Iterable
from ctypes import sizeof
from dataclasses import dataclass, field, replace

from twzsim.base import abi
from twzsim.errors import InputError

PROGRAM_FOLDER = b"/usr/local/bin"
_PATH_LIMIT = 4095
_LINK_LIMIT = 40
ENTRY_LIMIT = 500_000
SIZE_LIMIT = 900 << 20  # the archive is one object
TOO_LARGE = f"it holds more than {SIZE_LIMIT >> 20} MiB"
MOUNTS = {
    b"proc": abi.SPECIAL_PROC,
    b"sys": abi.SPECIAL_SYS,
    b"nvm": abi.SPECIAL_NVM,
    b"pfs": abi.SPECIAL_PFS,
}
_SETTINGS = {
    b"/etc/passwd": b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
    b"/etc/group": b"root:x:0:\nnogroup:x:65534:\n",
    b"/etc/hosts": b"127.0.0.1 localhost twzsim\n",
}
_DEVICES = {
    b"null": 0x103,
    b"zero": 0x105,
    b"full": 0x107,
    b"random": 0x108,
    b"urandom": 0x109,
    b"console": 0x501,
    b"client": abi.CLIENT_MAJOR << 8,
}


@dataclass(eq=False)
class Node:
    """Hard links are one node under several names."""

    mode: int = stat.S_IFDIR | 0o755
    data: bytes = b""  # or a symbolic link's text
    device: int = 0
    user: int = 0
    group: int = 0
    modified: int = abi.EPOCH
    children: dict[bytes, "Node"] = field(default_factory=dict)


def symbolic_link(text: bytes) -> Node:
    return Node(stat.S_IFLNK | 0o777, text)


def program_path(name: str) -> bytes:
    """Where a program from outside the root file system is put."""
    return PROGRAM_FOLDER + b"/" + (os.fsencode(name) if name.strip(".") else b"program")


def shown(path: bytes) -> str:
    return repr(path.decode(errors="replace"))


def joined(parts: Iterable[bytes]) -> bytes:
    """Each fills whole pages."""
    return b"".join(piece for part in parts for piece in (part, bytes(-len(part) % abi.PAGE_SIZE)))


def _before_the_boot(times: Iterable[int]) -> dict[int, int]:
    """Moves each back as little as it must. Their order stays, which is what make goes by."""
    moved, latest = {}, abi.EPOCH
    for time in sorted(set(times), reverse=True):
        moved[time] = min(time, latest)
        latest = moved[time] - 1
    return moved


class Tree:
    def __init__(self) -> None:
        self.root = Node()

    def copy(self) -> "Tree":
        """Of the directories; files are only ever replaced, so they are shared."""
        twin = Tree()
        twin.root = replace(self.root, children=dict(self.root.children))
        directories = [twin.root]
        for directory in directories:  # grows as it goes
            for name, child in directory.children.items():
                if stat.S_ISDIR(child.mode):
                    directories.append(replace(child, children=dict(child.children)))
                    directory.children[name] = directories[-1]
        return twin

    def find(self, path: bytes, create: bool = False) -> Node | None:
        """Follows links, within the tree. With `create`, what is missing becomes a directory."""
        trail, names, links = [self.root], path.split(b"/")[::-1], 0
        while names:
            name, here = names.pop(), trail[-1]
            if not stat.S_ISDIR(here.mode) or len(name) > abi.NAME_LIMIT or links > _LINK_LIMIT:
                return None
            if name == b".." and len(trail) > 1:
                trail.pop()
            if name in (b"", b".", b".."):
                continue
            node = here.children.setdefault(name, Node()) if create else here.children.get(name)
            if node is None:
                return None
            if stat.S_ISLNK(node.mode):
                links += 1
                names += node.data.split(b"/")[::-1]
                trail = trail[:1] if node.data.startswith(b"/") else trail
            else:
                trail.append(node)
        return trail[-1]

    def add(self, path: bytes, node: Node) -> None:
        """Replaces what had the name, though a directory keeps its contents."""
        names = [name for name in path.split(b"/") if name not in (b"", b".")]
        if b".." in names or b"\0" in path or len(path) > _PATH_LIMIT:
            raise InputError(f"the path {shown(path)} has '..' or NUL, or is too long")
        if not names:
            if not stat.S_ISDIR(node.mode):
                raise InputError("its root is not a directory")
            node.children, self.root = self.root.children, node
            return
        parent = self.find(b"/".join(names[:-1]), create=True)
        if parent is None or not stat.S_ISDIR(parent.mode) or len(names[-1]) > abi.NAME_LIMIT:
            raise InputError(f"{shown(path)} is not below a directory, or has too long a name")
        if stat.S_ISDIR(node.mode) and names[-1] in parent.children:
            node.children = parent.children[names[-1]].children
        parent.children[names[-1]] = node

    def add_system_files(self) -> None:
        for name, number in _DEVICES.items():
            self.add(b"/dev/" + name, Node(stat.S_IFCHR | 0o666, device=number))
        for number, name in enumerate((b"stdin", b"stdout", b"stderr")):
            self.add(b"/dev/" + name, symbolic_link(b"/proc/self/fd/%d" % number))
        self.add(b"/dev/fd", symbolic_link(b"/proc/self/fd"))
        for name, kind in MOUNTS.items():
            node = Node(stat.S_IFDIR | (0o755 if name in (b"nvm", b"pfs") else 0o555), device=kind)
            self.add(name, node)
            if node.children and name in (b"nvm", b"pfs"):
                raise InputError(
                    f"the root file system has files in {shown(b'/' + name)}, which is twix's"
                )
            node.children = {}  # as a mount hides them
        for path, mode in ((b"/tmp", 0o1777), (b"/dev/shm", 0o1777), (b"/root", 0o700)):
            if self.find(path) is None:
                self.add(path, Node(stat.S_IFDIR | mode))
        for path, text in _SETTINGS.items():
            if self.find(path) is None:
                self.add(path, Node(stat.S_IFREG | 0o644, text))

    def archive(
        self, program: bytes, flags: int, environment: Iterable[bytes], last: Node | None = None
    ) -> tuple[bytes, bytes]:
        """The table, and the files' data without `last`'s, which is to follow it.

        The second part is then the same whatever the program. `joined` makes the archive.
        """
        entries = [(0, b"", self.root)]
        for number, (_, _, node) in enumerate(entries):  # grows as it goes
            entries += [(number, name, child) for name, child in node.children.items()]
        if len(entries) > ENTRY_LIMIT:
            raise InputError(f"a root file system is limited to {ENTRY_LIMIT:,} files")
        start = sizeof(abi.Archive) + sizeof(abi.ArchiveEntry) * len(entries)
        rest = bytearray()

        def append(data: bytes) -> int:
            rest.extend(data)
            return start + len(rest) - len(data)

        header = abi.Archive(flags=flags, program=append(program + b"\0"), entry_count=len(entries))
        header.environment = append(b"".join(text + b"\0" for text in [*environment, b""]))
        table = [bytes(header)]
        names = [append(name + b"\0") for _, name, _ in entries]
        places = {n: append(n.data + b"\0") for _, _, n in entries if stat.S_ISLNK(n.mode)}
        files = dict.fromkeys(n for _, _, n in entries if n.data and n not in places and n != last)
        end = start + len(rest)
        for node in [*files, *([last] if last else [])]:
            places[node] = end + -end % abi.PAGE_SIZE
            end = places[node] + len(node.data)
        if end > abi.OBJECT_DATA_SIZE:
            raise InputError(f"the guest's files exceed {abi.OBJECT_DATA_SIZE >> 20} MiB")
        dates = _before_the_boot(node.modified for _, _, node in entries)
        numbers: dict[Node, int] = {}
        for number, (parent, _, node) in enumerate(entries):
            entry = abi.ArchiveEntry(parent=parent, name=names[number])
            if numbers.setdefault(node, number) != number:
                entry.data = numbers[node]  # a hard link
            else:
                entry.mode, entry.device = node.mode, node.device
                entry.user, entry.group = node.user, node.group
                entry.data, entry.size = places.get(node, 0), len(node.data)
                entry.modified = max(-(1 << 33), dates[node.modified]) * 10**9
            table.append(bytes(entry))
        return b"".join(table) + rest, joined(node.data for node in files)
