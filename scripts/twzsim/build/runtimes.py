"""Builds musl, the compiler's support routines and libc++ from the ziglang wheel's sources.

Each is built when a program first needs it, into a folder named by all that went into it.
"""

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from twzsim.base import processes, progress
from twzsim.base.files import digest, digest_of, locked
from twzsim.base.paths import ROOT, build_folder
from twzsim.build import toolchain
from twzsim.build.toolchain import MUSL_GLUE, ZIG_LIBRARY
from twzsim.errors import HostError

ZIG_VARIABLE = "TWZSIM_ZIG"  # tells `ld` where the linker is
# Makefiles ask for these, whose contents are linked anyway.
_EMPTY_LIBRARIES = ("m", "rt", "pthread", "crypt", "util", "resolv", "dl", "stdc++", "c++", "twz")
_MUSL = ZIG_LIBRARY / "libc/musl"
_LIBRARY = [*toolchain.HOSTED_FLAGS, "-O2", "-w", "-ffunction-sections", "-fdata-sections"]
_CALL_TWIX = f"-include{MUSL_GLUE / 'syscall_macro.h'}"
_NO_RED_ZONE = "-mno-red-zone"  # the call into twix pushes, unknown to the compiler
_MUSL_FLAGS = [
    *_LIBRARY,
    "-std=c99",
    "-ffreestanding",
    "-fno-strict-aliasing",
    _NO_RED_ZONE,
    "-fforce-dwarf-frame",  # for gdb's backtraces; it is not loaded
    "-D_XOPEN_SOURCE=700",
    _CALL_TWIX,
    *(
        f"-isystem{_MUSL / name}"
        for name in ("arch/x86_64", "arch/generic", "src/include", "src/internal")
    ),
    *toolchain.LIBC_HEADERS,
]
_BUILTINS_FLAGS = ["-target", "x86_64-linux-musl", "-mcpu", "x86_64", "-OReleaseFast", "-fstrip"]

C_HEADERS = [*toolchain.LIBC_HEADERS, f"-isystem{ZIG_LIBRARY / 'include'}"]
# The wheel has no __config_site, so libc++'s configuration is given here.
CXX_HEADERS = [
    *(f"-isystem{ZIG_LIBRARY / name / 'include'}" for name in ("libcxx", "libcxxabi", "libunwind")),
    "-D_GNU_SOURCE",
    "-D_LIBCPP_ABI_VERSION=1",
    "-D_LIBCPP_ABI_NAMESPACE=__1",
    "-D_LIBCPP_HAS_MUSL_LIBC",
    "-D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS",
    "-D_LIBCPP_PSTL_CPU_BACKEND_SERIAL",
    "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
]
_CXX_FLAGS = [
    *_LIBRARY,
    *CXX_HEADERS,
    *C_HEADERS,
    f"-I{ZIG_LIBRARY / 'libcxx/src'}",
    "-DNDEBUG",
    "-D_LIBCPP_BUILDING_LIBRARY",
    "-D_LIBCXXABI_BUILDING_LIBRARY",
    "-DLIBCXX_BUILDING_LIBCXXABI",
    "-D_LIBUNWIND_IS_NATIVE_ONLY",
    "-funwind-tables",
]

Unit = tuple[Path, list[str]]  # a source file and its flags


def _zig(*arguments: str | Path) -> None:
    done = subprocess.run(
        [toolchain.ZIG, *arguments], capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode != 0:
        raise HostError(f"building a guest library failed:\n{done.stderr.strip()}")


def _archive(units: Sequence[Unit], target: Path, step: progress.Step) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        objects = [Path(scratch, f"{path.stem}-{n}.o") for n, (path, _) in enumerate(units)]

        def compile_one(number: int) -> None:
            source, flags = units[number]
            _zig("clang", *flags, "-c", source, "-o", objects[number])

        finished = processes.in_parallel(compile_one, range(len(units)), processes.cores())
        for count, _ in enumerate(finished):
            step.say(f"{count} of {len(units)} files")
        _zig("ar", "rcsD", target, *objects)


def _cached(name: str, flags: list[str], make: Callable[[Path, progress.Step], None]) -> Path:
    glue = [*sorted(MUSL_GLUE.rglob("*.h")), ROOT / "guest-userspace/twix/entry/entry.h"]
    portable = [f.replace(str(ZIG_LIBRARY.parent), "").replace(str(ROOT), "") for f in flags]
    store = build_folder() / "runtimes"
    folder = store / f"{name}-{digest_of([version('ziglang'), portable, digest(*glue)])}"
    store.mkdir(parents=True, exist_ok=True)
    with locked(store / f"{name}.lock"):
        if not folder.exists():
            with (
                progress.step(f"building {name}, once") as step,
                tempfile.TemporaryDirectory(dir=store) as scratch,
            ):
                draft = Path(scratch, name)
                draft.mkdir()
                make(draft, step)
                draft.rename(folder)
    return folder


def _musl_sources() -> list[Path]:
    """A file for x86-64 replaces the portable one."""
    source = _MUSL / "src"
    portable = [*source.glob("*/*.c"), *source.glob("malloc/mallocng/*.c")]
    chosen = {path.with_suffix(""): path for path in portable}
    for path in source.glob("*/x86_64/*.[cs]"):
        chosen[path.parent.parent / path.stem] = path
    return sorted(chosen.values())


def _is_system_call(path: Path) -> bool:
    """Only such assembly is preprocessed, since the rest has comments that start with `# if`."""
    return path.suffix == ".s" and b"syscall" in path.read_bytes()


def musl(for_linux: bool = False) -> Path:
    """The folder of libc.a, crt1.o, and the `ld` that clang runs."""
    flags = [f for f in _MUSL_FLAGS if not (for_linux and f in (_CALL_TWIX, _NO_RED_ZONE))]

    def make(folder: Path, step: progress.Step) -> None:
        with_macro = [*flags, "-xassembler-with-cpp"]
        units = [(p, with_macro if _is_system_call(p) else flags) for p in _musl_sources()]
        _archive(units, folder / "libc.a", step)
        _zig("clang", *flags, "-DCRT", "-c", _MUSL / "crt/crt1.c", "-o", folder / "crt1.o")
        for name in _EMPTY_LIBRARIES:
            (folder / f"lib{name}.a").write_text("!<arch>\n")
        (folder / "ld").write_text(f'#!/bin/sh\nexec "${ZIG_VARIABLE}" ld.lld "$@"\n')
        (folder / "ld").chmod(0o755)

    return _cached("musl-linux" if for_linux else "musl", flags, make)


def library(name: str, source: Path, flags: list[str]) -> Path:
    """An archive of one file of ours."""

    def make(folder: Path, step: progress.Step) -> None:
        _archive([(source, flags)], folder / f"{name}.a", step)

    headers = [path for top in (source.parent, *toolchain.INCLUDES) for path in top.rglob("*.h")]
    return _cached(name, [*flags, digest(source, *sorted(headers))], make) / f"{name}.a"


def builtins() -> Path:
    """128-bit division, complex multiplication and the like."""

    def make(folder: Path, _: progress.Step) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as cache:
            _zig(
                *("build-lib", str(ZIG_LIBRARY / "compiler_rt.zig"), *_BUILTINS_FLAGS),
                *("-fno-builtin", "-fno-compiler-rt", "-ffunction-sections"),
                *("--cache-dir", cache, "--global-cache-dir", cache),
                f"-femit-bin={folder / 'builtins.a'}",
            )

    return _cached("builtins", _BUILTINS_FLAGS, make) / "builtins.a"


def libcxx() -> Path:
    """libc++, its ABI library and the unwinder, in one archive."""

    def make(folder: Path, step: progress.Step) -> None:
        patterns = ("libcxx/src/*.cpp", "libcxx/src/[fr]*/*.cpp", "libcxxabi/src/*.cpp")
        # Alternatives to other files, or for other systems
        unused = ("cxa_noexception", "stdlib_new_delete", "tz", "tzdb_list", "int128_builtins")
        cxx = [path for each in patterns for path in ZIG_LIBRARY.glob(each)]
        unwinder = ZIG_LIBRARY / "libunwind/src"
        units = [
            (path, [*_CXX_FLAGS, "-std=c++20"])
            for path in sorted([*cxx, unwinder / "libunwind.cpp"])
            if path.stem not in unused
        ]
        units += [(path, _CXX_FLAGS) for path in sorted(unwinder.glob("Unwind[LR]*.[cS]"))]
        _archive(units, folder / "libc++.a", step)

    return _cached("libc++", _CXX_FLAGS, make) / "libc++.a"
