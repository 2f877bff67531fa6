"""The compiler for programs that use the C library: the wheel's clang, with musl and libtwz."""

import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from twzsim.base.paths import ROOT
from twzsim.build import machine_flags, runtimes, toolchain
from twzsim.build.libcxx_rule import needs_libcxx
from twzsim.errors import InputError

LINUX_REGIONS = ROOT / "guest-linux/region.c"
CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".C")
_CXX_LANGUAGES = {"c++", "-xc++", "c++-header"}
_NO_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}


def _clang(words: Sequence[str | Path], folder: Path | None) -> subprocess.CompletedProcess[bytes]:
    environment = {**os.environ, runtimes.ZIG_VARIABLE: str(toolchain.ZIG)}
    return subprocess.run(
        [toolchain.ZIG, "clang", *words],
        cwd=folder,
        env=environment,
        stderr=subprocess.PIPE,
        check=False,
    )


def _linux_library() -> Path:
    flags = [*toolchain.HOSTED_FLAGS, "-O2", *runtimes.C_HEADERS]
    flags += [f"-I{include}" for include in toolchain.INCLUDES]
    return runtimes.library("libtwz-linux", LINUX_REGIONS, flags)


def links(arguments: Sequence[str]) -> bool:
    has_input = any(word == "-" or not word.startswith("-") for word in arguments)
    return has_input and not _NO_LINKING.intersection(arguments)


def run(
    arguments: Sequence[str], libraries: Callable[[], Path] | None, folder: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Takes clang's arguments. `libraries` gives the folder of libtwz.a, if that is needed.

    Without it the program is for Linux: it has real system calls, and TWZ_LINUX is defined.
    """
    if "-shared" in arguments:
        raise InputError("guest programs are static, so there is no -shared")
    machine_flags.check(arguments, folder or Path())
    is_cxx = any(word.endswith(CXX_SUFFIXES) or word in _CXX_LANGUAGES for word in arguments)
    words: list[str | Path] = [
        *toolchain.HOSTED_FLAGS,
        "-Wno-unused-command-line-argument",
        *([] if libraries else ["-DTWZ_LINUX"]),
        *arguments,
        *(runtimes.CXX_HEADERS if is_cxx else []),
        *runtimes.C_HEADERS,
        *(f"-isystem{include}" for include in toolchain.INCLUDES),
    ]
    if not links(arguments):
        return _clang(words, folder)

    musl = runtimes.musl(for_linux=libraries is None)
    words += ["-static", "-nostdlib", f"--ld-path={musl / 'ld'}", f"-L{musl}", "-xnone"]
    words += ["-Wl,--gc-sections,--image-base=0x400000,--build-id=none", musl / "crt1.o"]
    # In this order, so that musl's memcpy and sin win over the others'.
    twz = libraries() / "libtwz.a" if libraries else _linux_library()
    last = [musl / "libc.a", twz, runtimes.builtins()]
    if needs_libcxx(arguments, is_cxx, lambda more: _clang([*words, *last, *more], folder)):
        words.append(runtimes.libcxx())
    return _clang([*words, *last], folder)
