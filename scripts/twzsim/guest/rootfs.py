"""Reads a root file system from an archive or a disk image. Nothing is unpacked onto the host."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import stat
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

from twzsim.errors import InputError
from twzsim.guest import buildroot, disk_images
from twzsim.guest.file_tree import SIZE_LIMIT, TOO_LARGE, Node, Tree, shown

_OPENERS: dict[bytes, Callable[[Path], Any]] = {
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
_LARGEST_DISK = 16 << 30  # that is decompressed
_PIECE = 1 << 20
_MORE_FOLLOWS = "more follows the end of its archive"
# What the tools that make root file systems also write: a magic number's offset, and its bytes
_OTHER_IMAGES = {
    "a qcow2": (0, b"QFI\xfb"),
    "a btrfs": (65600, b"_BHRfS_M"),
    "an XFS": (0, b"XFSB"),
    "an EROFS": (1024, b"\xe2\xe1\xf5\xe0"),
    "a squashfs": (0, b"hsqs"),
    "an ISO 9660": (32769, b"CD001"),
}


@contextmanager
def _through_tool(tool: str, path: Path) -> Iterator[IO[bytes]]:
    if shutil.which(tool) is None:
        raise InputError(f"it is compressed with {tool}; install that, or decompress it first")
    with (
        path.open("rb") as file,
        subprocess.Popen(
            [tool, "-dc"], stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child,
    ):
        assert child.stdout
        yield child.stdout
    if child.returncode != 0:
        raise InputError(f"{tool} finds it damaged")


def _decompressor(path: Path, start: bytes) -> AbstractContextManager[IO[bytes]] | None:
    if start[257:262] == b"ustar":  # a tar file starts with any name
        return None
    for magic, tool in _TOOLS.items():
        if start.startswith(magic):
            return _through_tool(tool, path)
    return next((each(path) for magic, each in _OPENERS.items() if start.startswith(magic)), None)


def _spool(head: bytes, stream: IO[bytes], file: IO[bytes]) -> None:
    """A disk is mostly zeros, which become holes."""
    piece = head
    while piece:
        if piece.count(0) == len(piece):
            file.seek(len(piece), os.SEEK_CUR)
        else:
            file.write(piece)
        if file.tell() > _LARGEST_DISK:
            raise InputError(f"it is a disk of more than {_LARGEST_DISK >> 30} GiB; decompress it")
        piece = stream.read(_PIECE)
    file.truncate()
    file.flush()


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
                    raise InputError(TOO_LARGE)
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


def _is_cpio(data: bytes) -> bool:
    return data[:6] in _CPIO and data[257:262] != b"ustar"


def _read_archive(data: bytes, tree: Tree) -> None:
    if _is_cpio(data):
        _read_cpio(data, tree)
    elif _is_tar(data):
        _read_tar(data, tree)
    else:
        cause = "it is neither a tar nor a cpio archive, nor an image with ext2, ext3 or ext4"
        for kind, (offset, magic) in _OTHER_IMAGES.items():
            if data.startswith(magic, offset):
                raise InputError(f"{cause}, but {kind} image; pack its files with tar")
        raise InputError(cause)


def _read_file(path: Path, tree: Tree) -> None:
    with path.open("rb") as file, tempfile.TemporaryFile() as copy:
        decompressor = _decompressor(path, file.peek(tarfile.BLOCKSIZE))
        with decompressor or nullcontext(file) as stream:
            data = stream.read(disk_images.HEAD_SIZE)
            is_archive = _is_cpio(data) or data[257:262] == b"ustar"
            is_disk = disk_images.recognises(data) and not is_archive
            if is_disk and decompressor:
                _spool(data, stream, copy)
            elif not is_disk and len(data := data + stream.read(SIZE_LIMIT)) > SIZE_LIMIT:
                raise InputError(TOO_LARGE)
        if is_disk:
            disk_images.read(copy if decompressor else file, tree)
        else:
            _read_archive(data, tree)


def read(path: Path) -> Tree:
    tree = Tree()
    try:
        path = buildroot.root_in(path) if path.is_dir() else path
        _read_file(path, tree)
        if not tree.root.children:
            raise InputError("it holds no files")
        tree.copy().add_system_files()  # to refuse early what is in their way
    except InputError as error:
        raise InputError(f"cannot use {path} as a root file system: {error}") from error
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        raise InputError(f"cannot use {path} as a root file system: {cause}") from error
    return tree
