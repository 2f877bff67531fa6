"""Times whole twzsim commands, and fails if one misses its bound. Give it an idle machine."""

import argparse
import contextlib
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import agreement, commands, engines, sampling
from benchmarks.harness import QUICK, Figure, twzsim
from results import files
from twzsim.base import processes

PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "cuts": commands.cuts,
    "nvm": commands.nvm,
    "jobs": commands.jobs,
    "recheck": commands.recheck,
    "setup": commands.setup,
    "gem5": commands.on_gem5,
    "plug-in": engines.plug_in,
    "gem5-growth": engines.gem5_growth,
    "studies": commands.studies,
    "studies-gem5": commands.studies_on_gem5,
    "million": commands.million,
    "passes": commands.passes,
    "speed": engines.speed,
    "profile": engines.profile,
    "accuracy": agreement.accuracy,
    "sampling": sampling.on_gem5,
    "sampling-quick": sampling.on_quick,
    "sampling-gain": sampling.gain,
    "billion": sampling.billion,
    "linux": sampling.linux,
    "ranking": agreement.ranking,
}


def _host() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return f"{processes.cores()} cores of {model}, Python {platform.python_version()}"


@contextlib.contextmanager
def _scratch(keep: Path | None, name: str) -> Iterator[Path]:
    if keep:
        (keep / name).mkdir(parents=True)
        yield (keep / name).resolve()
    else:
        with tempfile.TemporaryDirectory(prefix="twzsim-") as folder:
            yield Path(folder)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="run-benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:16}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all of these")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each part's results there")
    parser.add_argument("--save", action="store_true", help="store the figures for ./run-results")
    arguments = parser.parse_args()
    names = arguments.parts or list(PARTS)
    if strange := set(names) - set(PARTS):
        parser.error(f"there is no part {min(strange)!r}; choose from {', '.join(PARTS)}")
    if used := [name for name in names if arguments.keep and (arguments.keep / name).exists()]:
        parser.error(f"{arguments.keep / used[0]} exists; remove it, or keep the results elsewhere")
    twzsim("run", "hello", *QUICK)  # so that no part pays for this checkout's build
    print(f"Host: {_host()}", flush=True)
    met = True
    for name in names:
        figures = []
        with _scratch(arguments.keep, name) as scratch:
            for figure in PARTS[name](scratch):
                print(figure.line(), flush=True)
                met &= figure.met()
                figures.append({"what": figure.what, "value": figure.value, "unit": figure.unit})
        if arguments.save and figures:
            files.save(f"speed-{name}", {"part": name, "host": _host(), "figures": figures})
    return 0 if met else 1


sys.exit(main())
