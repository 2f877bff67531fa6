"""Builds twzsim's own files. The twzsim command runs this; see scripts/twzsim/build/products.py.

Targets: guest, quick, and plugin (which needs gem5_build, gem5_source and python_include).
"""

import os
from pathlib import Path
from typing import Any

from SCons.Script import ARGUMENTS, Alias, Environment, Glob, SConsignFile

from twzsim.build import toolchain

Nodes = list[Any]
OUT = Path(ARGUMENTS["out"])
SConsignFile(str(OUT / "signatures"))


def by_name(path: Path) -> tuple[str, Path]:
    return path.name, path


def objects(env: Environment, folder: str | Path, *patterns: str) -> Nodes:
    """By name within each pattern, so that moving a file to another folder moves no code."""
    sources = [
        source for pattern in patterns for source in sorted(Path().glob(pattern), key=by_name)
    ]
    return [env.Object(str(OUT / folder / f"{source}.o"), str(source)) for source in sources]


def guest_environment(flags: list[str]) -> Environment:
    env = Environment(ENV=os.environ, tools=["cc"], CC=[str(toolchain.ZIG), "clang"], CCFLAGS=flags)
    env["CPPPATH"] = [str(folder) for folder in toolchain.INCLUDES]
    env["ZIG"] = [str(toolchain.ZIG)]
    return env


def twix() -> Nodes:
    env = guest_environment(toolchain.TWIX_FLAGS)
    used = ("directory", "map", "mutex", "name", "object", "print", "view")
    libtwz = [f"guest-userspace/libtwz/{name}.c" for name in used]
    parts = objects(
        env, "twix", "guest-userspace/twix/*/*.c", *libtwz, "guest-kernel/arch/string.c"
    )
    entry = env.Command(str(OUT / "twix/entry.o"), "guest-userspace/twix/entry/entry.S", "$CCCOM")
    env.Depends(entry, Glob("guest-userspace/twix/entry/*.h"))
    inputs = ["guest-userspace/twix/twix.ld", entry, parts]
    link = "$ZIG ld.lld --gc-sections -o $TARGET -T $SOURCES"
    return [env.Command(str(OUT / "twix.elf"), inputs, link)]


def guest() -> Nodes:
    env = guest_environment(toolchain.KERNEL_FLAGS)
    parts = objects(env, "kernel", "guest-kernel/**/*.c")
    for source in Glob("guest-kernel/arch/*.S"):
        target = str(OUT / "kernel" / f"{source.path}.o")
        parts += env.Command(target, source, "$CCCOM")
        env.Depends(target, [Glob("guest-kernel/arch/*.h"), Glob("guest-kernel/abi/twz/abi/*.h")])
    kernel = env.Command(
        str(OUT / "kernel.elf"),
        ["guest-kernel/kernel.ld", parts],
        "$ZIG ld.lld -o $TARGET -T $SOURCES",
    )
    archive = "$ZIG ar rcsD $TARGET $SOURCES"
    env = guest_environment(toolchain.PROGRAM_FLAGS)
    sources = ["guest-userspace/libtwz/*.c", "guest-userspace/services/*.c"]
    parts = objects(env, "libtwz", *sources, "guest-kernel/arch/string.c")
    libtwz = env.Command(str(OUT / "libtwz.a"), parts, archive)
    env = guest_environment(toolchain.MODULE_FLAGS)
    parts = objects(env, "libmodule", "guest-kernel/arch/string.c")
    libmodule = env.Command(str(OUT / "libmodule.a"), parts, archive)
    env = guest_environment([*toolchain.MODULE_FLAGS, "-flto"])
    parts = objects(env, "pfs", "guest-userspace/pfs/*.c")
    inputs = ["guest-userspace/module.ld", parts, libmodule]
    pfs = env.Command(str(OUT / "pfs.elf"), inputs, "$ZIG ld.lld -pie -o $TARGET -T $SOURCES")
    return [kernel, libtwz, libmodule, pfs]


def host_environment() -> Environment:
    flags = ["-std=c++17", "-O2", "-fPIC", "-Wall", "-Wextra", "-Werror=switch"]
    return Environment(
        ENV=os.environ,
        tools=["g++", "gnulink"],
        CXX=os.environ.get("CXX", "g++"),
        CCFLAGS=[*flags, "-isystem", toolchain.package_folder("nlohmann_json") / "include"],
        # Unused, but SCons then builds again when a wrapper leads to another compiler.
        CPPDEFINES={"TWZSIM_COMPILER": ARGUMENTS["compiler"]},
        CPPPATH=["#", "#isa/include"],
    )


def models() -> Nodes:
    sources = ["isa/x86/**/*.cc", "models/**/*.cc", "debugger/*.cc"]
    return objects(host_environment(), "host", *sources)


def quick(shared: Nodes) -> Nodes:
    env = host_environment()
    # Position-independent code would stop inlining, and the vectoriser slows the pipeline's model.
    env["CCFLAGS"].remove("-fPIC")
    speed = ["-O3", "-fno-tree-vectorize", "-flto=auto"]
    env.Append(CCFLAGS=speed, LINKFLAGS=speed)
    unicorn, capstone = map(toolchain.package_folder, ("unicorn", "capstone"))
    env.Append(CCFLAGS=["-isystem", unicorn / "include", "-isystem", capstone / "include"])
    for_nm = env.Clone()
    for_nm.Append(CCFLAGS=["-ffat-lto-objects"])
    shims = objects(for_nm, "host", "quick-engine/unicorn/*.cc")
    layers = ("instructions", "memory", "timing", "persistence", "machine")
    parts = shims + objects(env, "host", *(f"quick-engine/{name}/*.cc" for name in layers))
    wraps = env.Command(
        str(OUT / "host/wraps"), shims, "nm $SOURCES | sed -n 's/.* T __wrap_/--wrap=/p' > $TARGET"
    )
    libraries = [unicorn / "lib/libunicorn.a", capstone / "lib/libcapstone.so"]
    env.Append(
        LINKFLAGS=[f"-Wl,@{wraps[0].abspath}", f"-Wl,-rpath,{OUT / 'lib'}", "-pthread", "-Wl,-S"]
    )
    # The wheel's library is not named as its soname says.
    alias = env.Command(str(OUT / "lib/libcapstone.so.5"), str(libraries[1]), "cp $SOURCE $TARGET")
    main = objects(env, "host", "quick-engine/host/guest.cc")
    guest = env.Program(str(OUT / "twzsim-guest"), [main, parts, shared, *map(str, libraries)])
    env.Depends(guest, wraps)
    env = host_environment()
    main = objects(env, "host", "quick-engine/host/probe.cc")
    probe = env.Program(str(OUT / "twzsim-probe"), [main, shared])
    sources = ["quick-engine/host/persistency_library.cc", "quick-engine/*/persistency.cc"]
    parts = objects(env, "persistency", *sources)
    rules = env.Program(str(OUT / "libpersistency.so"), parts, LINKFLAGS=["-shared"])
    return [guest, alias, probe, rules]


def self_check(folder: Path) -> Nodes:
    source = "gem5-ext/compat/self_check.c"
    env = guest_environment(toolchain.KERNEL_FLAGS)
    parts = objects(env, "self_check", source, "guest-kernel/arch/string.c")
    guest = env.Command(str(folder / "self_check.elf"), parts, "$ZIG ld.lld -o $TARGET $SOURCES")
    build = "$CXX -xc -O1 -mno-red-zone -mgeneral-regs-only -o $TARGET $SOURCE"
    return [guest, host_environment().Command(str(folder / "self_check"), source, build)]


def plugin(shared: Nodes) -> Nodes:
    env = host_environment()
    folder = Path(ARGUMENTS["plugin"])
    # As system folders, so that neither the compiler nor SCons looks into gem5's headers.
    for include in toolchain.gem5_includes(
        Path(ARGUMENTS["gem5_build"]), Path(ARGUMENTS["gem5_source"]), ARGUMENTS["python_include"]
    ):
        env.Append(CCFLAGS=["-isystem", include])
    flags = [*toolchain.gem5_flags(Path(ARGUMENTS["gem5_source"])), "-Wno-unused-parameter"]
    env.Append(CCFLAGS=flags, LINKFLAGS=["-shared"])
    layers = ("memory", "mmu", "cpu", "instructions", "handover")
    parts = objects(
        env, folder / "objects", "gem5-ext/*.cc", *(f"gem5-ext/{n}/*.cc" for n in layers)
    )
    prying = env.Clone()
    prying.Append(CCFLAGS=toolchain.COMPAT_FLAGS)
    parts += objects(prying, folder / "objects", "gem5-ext/compat/*.cc")
    library = env.Program(str(folder / "twzsim_gem5/_native.so"), [parts, shared])
    copies = [
        env.Command(str(folder / "twzsim_gem5" / source.name), source, "cp $SOURCE $TARGET")
        for source in Glob("gem5-ext/*/*.py")
    ]
    return [library, copies, self_check(folder)]


MODELS = models()
Alias("guest", [guest(), twix()])
Alias("quick", quick(MODELS))
if "plugin" in ARGUMENTS:
    Alias("plugin", plugin(MODELS))
