"""Picks the root file system and the kernel from the folder of images that Buildroot leaves."""

from pathlib import Path

from twzsim.errors import InputError

_ROOTS = ("rootfs.tar", "rootfs.cpio", "rootfs.ext2", "rootfs.ext4", "disk.img")
_COMPRESSED = ("", ".gz", ".xz", ".bz2", ".lzma", ".zst", ".lz4", ".lzo")
_KERNELS = ("vmlinux", "bzImage")


def _first(folder: Path, names: list[str]) -> Path | None:
    paths = (each / name for each in (folder, folder / "images") for name in names)
    return next((path for path in paths if path.is_file()), None)


def root_in(folder: Path) -> Path:
    """If there are several, it is the newest, since Buildroot never removes an earlier kind."""
    names = [name + suffix for name in _ROOTS for suffix in _COMPRESSED]
    found = [path for name in names if (path := _first(folder, [name]))]
    if not found:
        raise InputError(
            f"it is a folder without any of Buildroot's {', '.join(_ROOTS)}; --file takes a folder"
            " of plain files"
        )
    return max(found, key=lambda path: path.stat().st_mtime_ns)


def kernel_in(folder: Path) -> Path | None:
    return _first(folder, list(_KERNELS)) if folder.is_dir() else None
