"""Reads the files of an ext2, ext3 or ext4 image, alone or in a partition, through e2fsprogs."""

import ctypes
import os
import shutil
import stat
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from twzsim.errors import HostError, InputError
from twzsim.guest.file_tree import ENTRY_LIMIT, SIZE_LIMIT, TOO_LARGE, Node, Tree

HEAD_SIZE = 2048
_SECTOR, _SUPERBLOCK = 512, 1024
_NEEDS_RECOVERY, _WIDE = 0x4, 0x80  # incompatible features
_OPEN_WIDE = 0x20000  # EXT2_FLAG_64BITS
_ROOT_INODE = 2
_INODE = struct.Struct("<2HI8xi4xH14x60s8xI8x2H4x")
_VISITOR = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p
)
_SIGNS_OF_A_ROOT = {b"bin", b"sbin", b"usr"}


class _Volume(NamedTuple):
    title: str
    start: int
    size: int


def _is_ext(head: bytes) -> bool:
    return head.startswith(b"\x53\xef", _SUPERBLOCK + 56)


def recognises(head: bytes) -> bool:
    return _is_ext(head) or head.startswith(b"\x55\xaa", _SECTOR - 2)


def _name(file: IO[bytes]) -> str:
    """The tools would take a '?' in the real one for the start of options."""
    return f"/proc/self/fd/{file.fileno()}"


def _run(
    tool: str, package: str, words: list[str], file: IO[bytes]
) -> "subprocess.CompletedProcess[str]":
    found = shutil.which(tool, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if found is None:
        raise HostError(f"reading a disk image needs {tool}; install {package}")
    return subprocess.run(
        [found, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env={"LC_ALL": "C"},
        pass_fds=[file.fileno()],
        check=False,
    )


def _volumes(file: IO[bytes]) -> list[_Volume]:
    whole = os.fstat(file.fileno()).st_size
    if _is_ext(os.pread(file.fileno(), HEAD_SIZE, 0)):
        return [_Volume("its file system", 0, whole)]
    words = ["--raw", "--noheadings", "--output=NR,START,SECTORS", _name(file)]
    table = [
        [*map(int, line.split())]
        for line in _run("partx", "util-linux", words, file).stdout.splitlines()
    ]
    if not table:
        raise InputError("it starts like a disk, but its partition table is empty or damaged")
    volumes = [_Volume(f"partition {n}", at * _SECTOR, size * _SECTOR) for n, at, size in table]
    if cut := [each for each in volumes if each.start + each.size > whole]:
        raise InputError(f"it is cut short within {cut[0].title}")
    ours = [each for each in volumes if _is_ext(os.pread(file.fileno(), HEAD_SIZE, each.start))]
    if not ours:
        raise InputError("none of its partitions holds ext2, ext3 or ext4")
    return ours


def _check(file: IO[bytes], volume: _Volume) -> None:
    block = os.pread(file.fileno(), _SUPERBLOCK, volume.start + _SUPERBLOCK).ljust(_SUPERBLOCK)
    blocks, shift, features, more_blocks = struct.unpack_from("<4xI16xI68xI236xI", block)
    blocks |= more_blocks << 32 if features & _WIDE else 0
    if shift <= 6 and blocks << 10 + shift > volume.size:
        raise InputError(f"{volume.title} is cut short")
    if features & _NEEDS_RECOVERY:
        raise InputError(
            f"{volume.title} was not unmounted, so its journal has changes; run e2fsck on a copy"
        )
    done = _run("e2fsck", "e2fsprogs", ["-fn", f"{_name(file)}?offset={volume.start}"], file)
    if done.returncode != 0:
        lines = (done.stderr + done.stdout).replace(_name(file), "it").splitlines()
        said = [
            line for line in lines if line.strip() and not line.startswith(("Pass ", "e2fsck 1"))
        ]
        raise InputError(f"{volume.title} is damaged; e2fsck says: {''.join(said[:1]).strip()}")


class _FileSystem:
    def __init__(self, library: Any, handle: ctypes.c_void_p) -> None:
        self._library, self._handle = library, handle

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, f"ext2fs_{name}")(*arguments):
            raise InputError(f"libext2fs cannot read it (ext2fs_{name} gives {code})")

    def entries(self, inode: int) -> dict[bytes, int]:
        found = {}

        def visit(entry: int, *_: object) -> int:
            number, length = struct.unpack("<I2xBx", ctypes.string_at(entry, 8))
            found[ctypes.string_at(entry + 8, length)] = number
            return 0

        self._call("dir_iterate", self._handle, inode, 0, None, _VISITOR(visit), None)
        return {name: found[name] for name in sorted(found.keys() - {b".", b".."})}

    def node(self, inode: int) -> tuple[Node, int]:
        """With the size of the data that is still to be read"""
        raw = ctypes.create_string_buffer(_INODE.size)
        self._call("read_inode", self._handle, inode, raw)
        mode, user, size, time, group, within, high, user_high, group_high = _INODE.unpack(raw.raw)
        node = Node(
            mode, user=user | user_high << 16, group=group | group_high << 16, modified=time
        )
        if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
            old, new = struct.unpack_from("<2I", within)
            node.device = old or new
        if stat.S_ISLNK(mode) and size < len(within):
            node.data = within[:size]
            return node, 0
        return node, size | high << 32 if stat.S_ISREG(mode) or stat.S_ISLNK(mode) else 0

    def contents(self, inode: int, size: int) -> bytes:
        file, data = ctypes.c_void_p(), ctypes.create_string_buffer(size)
        self._call("file_open", self._handle, inode, 0, ctypes.byref(file))
        try:
            self._call("file_read", file, data, size, ctypes.byref(ctypes.c_uint()))
        finally:
            self._call("file_close", file)
        return data.raw


@contextmanager
def _mounted(file: IO[bytes], volume: _Volume) -> Iterator[_FileSystem]:
    _check(file, volume)
    library, handle = ctypes.CDLL("libext2fs.so.2"), ctypes.c_void_p()
    manager = ctypes.c_void_p.in_dll(library, "unix_io_manager")
    place = _name(file).encode(), b"offset=%d" % volume.start
    if code := library.ext2fs_open2(*place, _OPEN_WIDE, 0, 0, manager, ctypes.byref(handle)):
        raise InputError(f"libext2fs cannot open {volume.title} (error {code})")
    try:
        yield _FileSystem(library, handle)
    finally:
        library.ext2fs_close(handle)


def _copy(system: _FileSystem, tree: Tree) -> None:
    known: dict[int, tuple[Node, int]] = {}
    places = [(b"", _ROOT_INODE)]
    for path, inode in places:  # grows as it goes
        node, _ = known[inode] = known.get(inode) or system.node(inode)
        tree.add(path, node)
        if stat.S_ISDIR(node.mode):
            places += [(path + b"/" + name, each) for name, each in system.entries(inode).items()]
        if len(places) > ENTRY_LIMIT:
            raise InputError(f"it holds more than {ENTRY_LIMIT:,} files")
    if sum(size for _, size in known.values()) > SIZE_LIMIT:
        raise InputError(TOO_LARGE)
    for inode, (node, size) in known.items():
        node.data = system.contents(inode, size) if size else node.data


def _looks_like_a_root(file: IO[bytes], volume: _Volume) -> bool:
    with _mounted(file, volume) as system:
        return bool(_SIGNS_OF_A_ROOT & system.entries(_ROOT_INODE).keys())


def read(file: IO[bytes], tree: Tree) -> None:
    volumes = _volumes(file)
    if len(volumes) > 1:
        volumes = [each for each in volumes if _looks_like_a_root(file, each)]
    if len(volumes) != 1:
        which = " and ".join(each.title for each in volumes)
        raise InputError(
            f"{which} each look like a root" if which else "no partition has /bin, /sbin or /usr"
        )
    with _mounted(file, volumes[0]) as system:
        _copy(system, tree)
