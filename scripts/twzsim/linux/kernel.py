"""The Linux kernel: built once from the distribution's source package, or a user's own."""

import bz2
import io
import lzma
import os
import shutil
import struct
import subprocess
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from twzsim.base import abi, processes, progress
from twzsim.base.files import digest_of, locked
from twzsim.base.paths import ROOT, build_folder
from twzsim.errors import HostError, InputError
from twzsim.guest.executables import MAGIC

SOURCE_VARIABLE = "TWZSIM_LINUX_SOURCE"
PACKAGE = "linux-source-6.1"
_CONFIG = ROOT / "guest-linux/kernel.config"
_PACKAGES = {  # by tool
    **{name: name for name in ("make", "gcc", "flex", "bison", "bc", "tar")},
    "ld": "binutils",
    "xz": "xz-utils",
}
# The same source and compiler then give the same kernel.
_STAMP = {
    "KBUILD_BUILD_TIMESTAMP": "2020-01-01",
    "KBUILD_BUILD_USER": "twzsim",
    "KBUILD_BUILD_HOST": "twzsim",
    "KBUILD_BUILD_VERSION": "1",
}
_FLAGS = "KCFLAGS=-g1"  # source lines for profiles; it changes no code
_UNUSED = "*/drivers/gpu/drm/amd/include"  # a third of the source
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: zlib.decompressobj(zlib.MAX_WBITS | 16),
    b"BZ": bz2.BZ2Decompressor,
    b"\xfd7": lzma.LZMADecompressor,
    b"\x5d\0": lzma.LZMADecompressor,
}
_SIZE_LIMIT = 2 << 30


def _wanted() -> list[str]:
    lines = [line for line in _CONFIG.read_text().splitlines() if line.startswith("CONFIG_")]
    return [*lines, f"CONFIG_NR_CPUS={abi.MAX_CORES}"]


def cached_path() -> Path:
    """Where our kernel is, once built. A newer source package does not replace it."""
    return build_folder() / "linux" / f"vmlinux-{digest_of([*_wanted(), _FLAGS])}"


def _source() -> Path:
    named = os.environ.get(SOURCE_VARIABLE)
    path = Path(named or f"/usr/src/{PACKAGE}.tar.xz")
    if not path.is_file():
        raise HostError(
            f"Linux's source {path} is missing; install {PACKAGE}, name its tar file with"
            f" {SOURCE_VARIABLE}, or give a --kernel"
        )
    return path.resolve()


def _require_tools() -> None:
    missing = [package for tool, package in _PACKAGES.items() if shutil.which(tool) is None]
    if "gcc" not in missing:
        probe = ["gcc", "-E", "-include", "gelf.h", "-xc", os.devnull]
        if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
            missing.append("libelf-dev")
    if missing:
        raise HostError(f"building Linux needs these packages: {' '.join(missing)}")


def _step(title: str, command: Sequence[str | Path], work: Path) -> None:
    log = work.with_name("build.log")
    environment = {"PATH": os.environ.get("PATH", os.defpath), **_STAMP}
    with progress.step(title) as step:

        def tick() -> None:
            step.say(f"{len(log.read_bytes().splitlines())} steps")

        if processes.run(command, log, tick, environment, work) != 0:
            raise HostError(f"{title} failed:\n{processes.tail(log)}")


def _build(target: Path) -> None:
    """The work folder stays until the build succeeds, so that an interrupted one carries on."""
    source = _source()
    _require_tools()
    work = target.with_name("work")
    unpacked = work / f".unpacked-{digest_of([str(source), source.stat().st_mtime_ns])}"
    if not unpacked.exists():
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        tar = ["tar", "--strip-components=1", f"--exclude={_UNUSED}", "-xf", str(source)]
        _step("unpacking Linux, once", tar, work)
        unpacked.touch()
    make = ["make", "ARCH=x86_64", _FLAGS, f"-j{processes.cores()}"]
    (work / "twzsim.config").write_text("\n".join([_CONFIG.read_text(), *_wanted()[-1:], ""]))
    _step("configuring Linux", [*make, "KCONFIG_ALLCONFIG=twzsim.config", "allnoconfig"], work)
    if dropped := sorted({*_wanted()} - {*(work / ".config").read_text().splitlines()}):
        raise HostError(f"{source} is not like {PACKAGE}: it does not take {' '.join(dropped)}")
    _step("building Linux, once (about 1,100 steps)", [*make, "vmlinux"], work)
    (work / "vmlinux").replace(target)
    shutil.rmtree(work)


def ours() -> Path:
    path = cached_path()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path.with_name("build.lock")):
            if not path.exists():
                _build(path)
    return path


def _read(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"the kernel {path} is not a regular file")
    try:
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, _SIZE_LIMIT))
    except OSError as error:
        raise InputError(f"cannot read the kernel {path}: {error.strerror}") from error


def _is_bzimage(data: bytes) -> bool:
    return data[0x202:0x206] == b"HdrS"


def is_linux(path: Path) -> bool:
    data = _read(path)
    return _is_bzimage(data) or (data.startswith(MAGIC) and b"Linux version " in data)


def _payload(path: Path, data: bytes) -> bytes:
    """A bzImage could unpack itself, but only at the speed of the simulation."""
    offset, size = struct.unpack("<2I", data[0x248:0x250].ljust(8, b"\0"))
    start = ((data[0x1F1] or 4) + 1) * 512 + offset
    decompressor = _DECOMPRESSORS.get(data[start : start + 2])
    if decompressor is None:
        raise InputError(f"{path} is not compressed with gzip, bzip2, lzma or xz; give its vmlinux")
    try:
        return bytes(decompressor().decompress(data[start : start + size], _SIZE_LIMIT))
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"the kernel {path} is damaged: {error}") from error


def vmlinux(path: Path) -> bytes:
    """The ELF file, from itself or from a bzImage."""
    data = _read(path)
    if _is_bzimage(data):
        data = _payload(path, data)
    try:
        elf = ELFFile(io.BytesIO(data))
        ends = [each["p_offset"] + each["p_filesz"] for each in elf.iter_segments("PT_LOAD")]
        usable = elf["e_machine"] == "EM_X86_64" and 0 < max(ends, default=0) <= len(data)
    except (ELFError, OverflowError, ValueError):
        usable = False
    if not usable:
        raise InputError(f"the kernel {path} is not a whole x86-64 vmlinux or bzImage")
    return data
