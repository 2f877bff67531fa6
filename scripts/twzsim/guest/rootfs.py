"""Reads a root file system from a tar or cpio file. Nothing is unpacked onto the host."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import stat
import subprocess
import tarfile
import zlib
from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path

from twzsim.errors import InputError
from twzsim.guest.file_tree import SIZE_LIMIT, Node, Tree, shown

_OPENERS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
    b"\x5d\0\0": lzma.LZMAFile,
}
_TOOLS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\x02\x21\x4c\x18": "lz4",
    b"\x89LZO": "lzop",
}
# By magic: the base of a header's numbers, their widths, their names, and the alignment
_NEW_CPIO = (16, [8] * 13, "ino mode uid gid links time size dev _ major minor name _", 4)
_CPIO = {
    b"070701": _NEW_CPIO,
    b"070702": _NEW_CPIO,
    b"070707": (8, [6] * 7 + [11, 6, 11], "dev ino mode uid gid links rdev time name size", 1),
}
_TAR_KINDS = {
    tarfile.DIRTYPE: stat.S_IFDIR,
    tarfile.SYMTYPE: stat.S_IFLNK,
    tarfile.CHRTYPE: stat.S_IFCHR,
    tarfile.BLKTYPE: stat.S_IFBLK,
    tarfile.FIFOTYPE: stat.S_IFIFO,
}
_TOO_LARGE = f"it holds more than {SIZE_LIMIT >> 20} MiB"
_MORE_FOLLOWS = "more follows the end of its archive"
# What the tools that make root file systems also write: a magic number's offset, and its bytes
_DISK_IMAGES = {
    "an ext2, ext3 or ext4": (1080, b"\x53\xef"),
    "a squashfs": (0, b"hsqs"),
    "an ISO 9660": (32769, b"CD001"),
}


def _through_tool(tool: str, path: Path) -> bytes:
    if shutil.which(tool) is None:
        raise InputError(f"it is compressed with {tool}; install that, or decompress it first")
    with (
        path.open("rb") as file,
        subprocess.Popen(
            [tool, "-dc"], stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child,
    ):
        assert child.stdout
        data = child.stdout.read(SIZE_LIMIT + 1)
    if child.returncode != 0 and len(data) <= SIZE_LIMIT:
        raise InputError(f"{tool} finds it damaged")
    return bytes(data)


def _decompressed(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(tarfile.BLOCKSIZE)
        if start[257:262] != b"ustar":  # a tar file starts with any name
            for magic, tool in _TOOLS.items():
                if start.startswith(magic):
                    return _through_tool(tool, path)
            for magic, opener in _OPENERS.items():
                if start.startswith(magic):
                    with opener(path) as stream:
                        return stream.read(SIZE_LIMIT + 1)
        return start + file.read(SIZE_LIMIT)


def _node(mode: int, data: bytes, device: int, user: int, group: int, time: float) -> Node:
    if stat.S_IFMT(mode) == 0:
        raise InputError("it has a file of no known type")
    is_device = stat.S_ISCHR(mode) or stat.S_ISBLK(mode)
    return Node(
        mode & 0xFFFF, data, device & 0xFFFFFFFF if is_device else 0, user, group, int(time)
    )


def _read_cpio(data: bytes, tree: Tree) -> None:
    linked: dict[tuple[int, int], Node] = {}
    at = 0
    while True:
        if data[at : at + 6] not in _CPIO:
            raise InputError(f"it is cut short or damaged at byte {at}")
        base, widths, names, alignment = _CPIO[data[at : at + 6]]
        edges = list(accumulate(widths, initial=at + 6))
        numbers = (abs(int(data[low:high], base)) for low, high in pairwise(edges))
        header = dict(zip(names.split(), numbers, strict=True))
        at = edges[-1] + header["name"]
        name = data[edges[-1] : at - 1]
        if name == b"TRAILER!!!":
            if data[at:].strip(b"\0"):
                raise InputError(_MORE_FOLLOWS)
            return
        at += -at % alignment
        contents = data[at : at + header["size"]]
        at += header["size"] + -header["size"] % alignment
        device = header["rdev"] if "rdev" in header else header["major"] << 8 | header["minor"]
        node = _node(header["mode"], contents, device, header["uid"], header["gid"], header["time"])
        if header["links"] > 1 and stat.S_ISREG(node.mode):  # only one of its names has the data
            node = linked.setdefault((header["dev"], header["ino"]), node)
            node.data = contents or node.data
        tree.add(name, node)


def _read_tar(data: bytes, tree: Tree) -> None:
    total = 0
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        by_name: dict[str, Node] = {}
        for member in archive:
            name = os.fsencode(member.name)
            if member.islnk():
                node = by_name.get(os.path.normpath(member.linkname))
                if node is None or stat.S_ISDIR(node.mode):
                    raise InputError(f"{shown(name)} is a hard link to no earlier file")
            else:
                if (total := total + member.size) > SIZE_LIMIT:  # a sparse file can be any size
                    raise InputError(_TOO_LARGE)
                kind = _TAR_KINDS.get(member.type, stat.S_IFREG)
                file = archive.extractfile(member) if kind == stat.S_IFREG else None
                contents = file.read() if file else os.fsencode(member.linkname)
                device = member.devmajor << 8 | member.devminor
                mode = kind | member.mode & 0o7777
                node = _node(mode, contents, device, member.uid, member.gid, member.mtime)
            by_name[os.path.normpath(member.name)] = node
            tree.add(name, node)
        # tarfile takes a damaged header for the end.
        rest = data[archive.offset :]
        if rest[: tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
            raise InputError(f"it is cut short or damaged at byte {archive.offset}")
        if rest.strip(b"\0"):
            raise InputError(_MORE_FOLLOWS)


def _is_tar(data: bytes) -> bool:
    """tarfile takes whatever starts with zeros for an empty archive."""
    return any(data[: tarfile.BLOCKSIZE]) and tarfile.is_tarfile(io.BytesIO(data[: 1 << 20]))


def _not_an_archive(data: bytes) -> InputError:
    cause = "it is neither a tar nor a cpio archive"
    for kind, (offset, magic) in _DISK_IMAGES.items():
        if data.startswith(magic, offset):
            return InputError(f"{cause}, but {kind} image; pack its files with tar")
    return InputError(cause)


def read(path: Path) -> Tree:
    tree = Tree()
    try:
        data = _decompressed(path)
        if len(data) > SIZE_LIMIT:
            raise InputError(_TOO_LARGE)
        if data[:6] in _CPIO and data[257:262] != b"ustar":
            _read_cpio(data, tree)
        elif _is_tar(data):
            _read_tar(data, tree)
        else:
            raise _not_an_archive(data)
        if not tree.root.children:
            raise InputError("it holds no files")
        tree.copy().add_system_files()  # to refuse early what is in their way
    except InputError as error:
        raise InputError(f"cannot use {path} as a root file system: {error}") from error
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        raise InputError(f"cannot use {path} as a root file system: {cause}") from error
    return tree
