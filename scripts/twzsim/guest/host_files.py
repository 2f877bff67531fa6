"""Files that the guest takes from the host: those that the user names, and shared libraries."""

import io
import os
import re
import stat
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from twzsim.errors import InputError
from twzsim.guest import file_tree
from twzsim.guest.file_tree import Node, Tree, shown

# Whatever the distribution, its loader searches one of these.
_SEARCHED = (b"/usr/lib", b"/usr/lib64")
_FOUND = re.compile(rb"^\s*(\S+) => (.+) \(0x[0-9a-f]+\)$", re.MULTILINE)
_NEWER_CPUS = re.compile(rb"/glibc-hwcaps/[^/]+")
_UNWINDER = b"libgcc_s.so.1"  # glibc loads it to end or cancel a thread


def loader_of(data: bytes) -> bytes | None:
    """None unless it is a dynamically linked executable for x86-64."""
    if not data.startswith(b"\x7fELF"):
        return None
    try:
        elf = ELFFile(io.BytesIO(data))
        found = [each.data().rstrip(b"\0") for each in elf.iter_segments("PT_INTERP")]
        return found[0] if found and elf["e_machine"] == "EM_X86_64" else None
    except (ELFError, OverflowError, ValueError):
        return None


def _libraries(program: Path, loader: bytes, search: Sequence[Path]) -> dict[bytes, bytes]:
    """Each one's path by its name. The host's loader finds them, and runs none of their code."""
    if not os.path.basename(loader).startswith(b"ld-") or not os.access(loader, os.X_OK):
        raise InputError(f"{program} needs the loader {shown(loader)}, which this host lacks")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LD_")}
    folders = [*map(str, search), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    environment |= {"LD_LIBRARY_PATH": ":".join(folders)} if folders else {}
    command = [loader, b"--list", os.fsencode(program.resolve())]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip()
        raise InputError(f"the host cannot load {program} either: {said}")
    found = {name: _NEWER_CPUS.sub(b"", path) for name, path in _FOUND.findall(done.stdout)}
    unwinder = os.path.join(os.path.dirname(found.get(b"libc.so.6", b"/")), _UNWINDER)
    return ({_UNWINDER: unwinder} if os.path.isfile(unwinder) else {}) | found


@dataclass
class HostFiles:
    """What is laid over the root file system, in order."""

    nodes: dict[bytes, Node] = field(default_factory=dict)
    facts: dict[str, dict[str, str]] = field(default_factory=dict)  # for the provenance
    given: list[str] = field(default_factory=list)  # of those, all but the libraries
    size: int = 0

    def copy(self) -> "HostFiles":
        return HostFiles(dict(self.nodes), dict(self.facts), list(self.given), self.size)

    def _node(self, path: Path, follows: bool) -> Node:
        status = path.stat() if follows else path.lstat()
        node = Node(status.st_mode & 0xFFFF, modified=int(status.st_mtime))
        if stat.S_ISLNK(node.mode):
            node.data = os.fsencode(os.readlink(path))
        elif stat.S_ISREG(node.mode):
            self.size += status.st_size
            if self.size > file_tree.SIZE_LIMIT:
                raise InputError(
                    f"with {path}, the guest's files exceed {file_tree.SIZE_LIMIT >> 20} MiB"
                )
            node.data = path.read_bytes()
        elif not stat.S_ISDIR(node.mode):
            raise InputError(f"{path} is neither a regular file, a link nor a folder")
        return node

    def _record(self, place: bytes, path: Path, contents: Iterable[bytes]) -> None:
        whole = sha256()
        for part in contents:
            whole.update(part)
        name = place.decode(errors="replace")
        self.facts[name] = {"from": str(path), "sha256": whole.hexdigest()}

    def add_libraries(self, program: Path, data: bytes, search: Sequence[Path] = ()) -> None:
        """Those in the folders of `search` do not keep their paths."""
        if (loader := loader_of(data)) is None:
            return
        for name, path in [(loader, loader), *_libraries(program, loader, search).items()]:
            file = Path(os.path.abspath(os.fsdecode(path)))
            is_ours = any(file.is_relative_to(folder) for folder in search)
            place = b"/usr/lib/" + name if is_ours else os.fsencode(file)
            if place not in self.nodes:
                self.nodes[place] = self._node(file, True)
                self.nodes[place].modified = 0  # or an update of the host would reorder all dates
                self._record(place, file, [self.nodes[place].data])
            for folder in () if b"/" in name else _SEARCHED:
                self.nodes.setdefault(folder + b"/" + name, file_tree.symbolic_link(place))

    def add(self, path: Path, place: bytes, root: Tree | None, search: Sequence[Path] = ()) -> None:
        """A file or a folder. A program brings its libraries, unless `root` has its loader."""
        found = [(path, place)]
        contents = []
        try:
            for here, there in found:  # grows as it goes
                node = self.nodes[there] = self._node(here, here is path)
                contents += [there[len(place) :], node.data]
                if stat.S_ISDIR(node.mode):
                    names = sorted(os.listdir(here))
                    found += [(here / name, there + b"/" + os.fsencode(name)) for name in names]
                if len(found) > file_tree.ENTRY_LIMIT:
                    raise InputError(f"{path} has more than {file_tree.ENTRY_LIMIT:,} files")
                loader = loader_of(node.data) if node.mode & 0o111 else None
                if loader and not (root and root.find(loader)):
                    self.add_libraries(here, node.data, search)
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
        self._record(place, path, contents)
        self.given.append(place.decode(errors="replace"))

    def lay_over(self, tree: Tree) -> None:
        ours = set(self.nodes.values())
        for place, node in self.nodes.items():
            there = tree.find(place)
            if stat.S_ISLNK(node.mode) and there in ours:
                continue  # /lib may be a link to /usr/lib
            if not (stat.S_ISDIR(node.mode) and there is not None and stat.S_ISDIR(there.mode)):
                tree.add(
                    place,
                    node
                    if not stat.S_ISDIR(node.mode)
                    else Node(node.mode, modified=node.modified),
                )
        for name, kind in file_tree.MOUNTS.items():
            mount = tree.root.children.get(name)
            if mount and (mount.children or mount.device != kind):
                hint = "; `twzsim image import` puts a file there" if name == b"nvm" else ""
                raise InputError(f"--file cannot put anything in {shown(b'/' + name)}{hint}")
