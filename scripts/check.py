"""What ./run-tests runs: pytest, after the linters with --lint.

--all                   also runs slow tests, such as those that build Linux, Redis or libc++
--lint-only [PATH ...]  runs the linters alone, and clang-tidy only below those paths
--derive-abi            writes scripts/twzsim/base/abi.py from the kernel's headers
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from twzsim.base import processes
from twzsim.base.paths import ROOT
from twzsim.build import gem5, packages, toolchain
from twzsim.build.package_files import UnavailableError
from twzsim.guest import lookup

TOOLS = Path(sys.executable).parent
_NATIVE = ("isa", "models", "debugger", "quick-engine", "gem5-ext", "guest-*", "workloads", "tests")
_OPT_IN = ("LINUX", "PACKAGES", "LIBCXX", "LARGE")
Command = list[str | Path]


def _sources(*patterns: str) -> list[Path]:
    return sorted(path.relative_to(ROOT) for pattern in patterns for path in ROOT.glob(pattern))


def _tidy(sources: list[Path], flags: list[str]) -> list[Command]:
    return [[TOOLS / "clang-tidy", "--quiet", source, "--", *flags] for source in sources]


def _tidy_guests(flags: list[str], below: list[str]) -> list[Command]:
    sources = _sources("guest-*/**/*.c", "workloads/**/*.c", "tests/**/*.c", "gem5-ext/*/*.c")
    sources = [source for source in sources if str(source).startswith(tuple(below) or "")]
    # A folder whose code needs a package is named after it.
    named = {name for each in lookup.workloads().values() for name in each.manifest.packages}
    libraries = [
        name for name, each in packages.declared().items() if name in named and each.include
    ]
    users = {each: name for each in sources for name in libraries if name in each.parent.name}
    commands = _tidy([source for source in sources if source not in users], flags)
    headers = []
    for name in libraries if users else ():
        try:
            headers += packages.header_flags(name)
        except UnavailableError as error:
            print(f"clang-tidy skips the code that uses {name}: {error}")
    ready = [source for source, name in users.items() if f"-DPACKAGE_{name.upper()}" in headers]
    return commands + _tidy(ready, flags + headers)


def _tidy_commands(below: list[str]) -> list[Command]:
    wheels = ("unicorn", "capstone", "nlohmann_json")
    host = ["-std=c++17", "-I.", "-Iisa/include"]
    host += [f"-isystem{toolchain.package_folder(name)}/include" for name in wheels]
    # The linter's compiler is newer than the guest's, and needs its own built-in headers.
    guest = [
        flag for flag in toolchain.PROGRAM_FLAGS if not flag.startswith(("-nostdinc", "-isystem"))
    ]
    guest += [f"-I{folder}" for folder in toolchain.INCLUDES]
    commands = []
    if name := gem5.named(None):
        found = gem5.inspect(name)
        includes = toolchain.gem5_includes(found.binary.parent, found.source, found.python_include)
        flags = [
            *host,
            *toolchain.gem5_flags(found.source),
            *(f"-isystem{folder}" for folder in includes),
        ]
        commands += _tidy(_sources("gem5-ext/**/*.cc"), flags + toolchain.COMPAT_FLAGS)
    else:
        print("clang-tidy skips gem5-ext/: it needs gem5's headers, and no gem5 was found")
    commands += _tidy(
        _sources("isa/**/*.cc", "models/**/*.cc", "debugger/*.cc", "quick-engine/**/*.cc"),
        host,
    )
    commands += _tidy(_sources("tests/*/guest/*.cc"), [*guest, "-std=gnu++17"])
    guest += [*toolchain.LIBC_HEADERS, "-D_GNU_SOURCE", "-fhosted"]
    return commands + _tidy_guests(guest, below)


def _passes(command: Command) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{Path(command[0]).name} failed:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def lint(below: list[str]) -> bool:
    native = _sources(*(f"{top}/**/*.{end}" for top in _NATIVE for end in ("c", "h", "cc", "hh")))
    commands: list[Command] = [
        [TOOLS / "ruff", "check"],
        [TOOLS / "ruff", "format", "--check"],
        [TOOLS / "mypy"],
        [TOOLS / "lint-imports", "--no-cache"],
        [sys.executable, "scripts/layers.py"],
        [sys.executable, "scripts/derive_abi.py", "--check"],
        [TOOLS / "clang-format", "--dry-run", "--Werror", *native],
        *(each for each in _tidy_commands(below) if str(each[2]).startswith(tuple(below) or "")),
    ]
    with ThreadPoolExecutor(processes.cores()) as pool:
        outcomes = list(pool.map(_passes, commands))
    print(
        f"Linters: {sum(outcomes)} of {len(outcomes)} clean",
        flush=True,
    )
    return all(outcomes)


def main(arguments: list[str]) -> int:
    if "--derive-abi" in arguments:
        return subprocess.call([sys.executable, ROOT / "scripts/derive_abi.py"])
    if "--all" in arguments:
        os.environ.update({f"TWZSIM_TEST_{name}": "1" for name in _OPT_IN})
    if "--lint-only" in arguments:
        paths = [os.path.relpath(each, ROOT) for each in arguments if each != "--lint-only"]
        return 0 if lint([] if "." in paths else paths) else 1
    if "--lint" in arguments and not lint([]):
        return 1
    os.chdir(ROOT)
    rest = [argument for argument in arguments if argument not in ("--lint", "--all")]
    workers = f"--numprocesses={min(processes.cores(), 8)}"
    return subprocess.call([sys.executable, "-P", "-m", "pytest", workers, *rest])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
