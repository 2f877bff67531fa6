"""Runs the command as a user does."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from twzsim.base.paths import ROOT
from twzsim.build import gem5, packages
from twzsim.build.package_files import UnavailableError
from twzsim.linux import kernel

TESTS = Path(__file__).parent
COMMAND = [sys.executable, "-P", "-m", "twzsim"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "scripts")}

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

needs_gem5 = pytest.mark.skipif(
    gem5.named(None) is None, reason="no gem5: set GEM5, or put gem5.opt on PATH"
)
needs_latest_gem5 = pytest.mark.skipif(
    gem5.named(None) is None or gem5.inspect(gem5.named(None)).version.startswith("24."),
    reason="no gem5 25.1: set GEM5, or put gem5.opt on PATH",
)
_BUSYBOX = shutil.which("busybox")
needs_busybox = pytest.mark.skipif(
    _BUSYBOX is None or b"/ld-linux" in Path(_BUSYBOX).read_bytes()[:4096],
    reason="no static busybox: install busybox-static",
)
takes_minutes = pytest.mark.skipif(
    "TWZSIM_TEST_PACKAGES" not in os.environ,
    reason="it takes minutes: use ./run-tests --all",
)
LINUX_ASKED = os.environ.get("TWZSIM_TEST_LINUX") == "1"
needs_linux = pytest.mark.skipif(
    not LINUX_ASKED and not kernel.cached_path().exists(),
    reason="Linux is not built: use ./run-tests --all, or run anything with --os linux",
)
QUICK = ["--engine", "quick"]
ATOMIC = ["--engine", "gem5", "--cpu", "atomic"]
TIMING = ["--engine", "gem5", "--cpu", "timing"]
O3 = ["--engine", "gem5", "--cpu", "o3"]
both_engines = pytest.mark.parametrize(
    "engine", [pytest.param(QUICK, id="quick"), pytest.param(O3, id="gem5", marks=needs_gem5)]
)
quick_or_with_all_gem5 = pytest.mark.parametrize(
    "engine",
    [
        pytest.param(QUICK, id="quick"),
        pytest.param(O3, id="gem5", marks=[needs_gem5, takes_minutes]),
    ],
)
every_cpu = pytest.mark.parametrize(
    "engine",
    [
        pytest.param(QUICK, id="quick"),
        *(
            pytest.param(["--engine", "gem5", "--cpu", cpu], id=cpu, marks=needs_gem5)
            for cpu in ("atomic", "timing", "o3")
        ),
    ],
)


def guest_program(name):
    """A file or folder in any suite's guest/"""
    (found,) = TESTS.glob(f"*/guest/{name}")
    return found


def released(name, folder):
    """These files stand for users' images, so they are never made again."""
    image = folder / "nvm.img"
    image.write_bytes(gzip.decompress((TESTS / f"formats/{name}.gz").read_bytes()))
    return image


def require_package(name):
    try:
        packages.header_flags(name)
    except UnavailableError as error:
        pytest.skip(f"no {name}: {error}")


def start(*words, **options):
    options.setdefault("env", ENVIRONMENT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, words)], **pipes, **options)


def text(*words, status=0, **options):
    child = start(*words, **options)
    out, errors = child.communicate()
    assert child.returncode == status, out[-3000:] + errors
    return out


def twzsim(command, *words, status=0, **options):
    document = json.loads(text(command, "--json", *words, status=status, **options))
    assert document["schema"] == 1
    assert document["status"] == ("error" if status else "ok")
    return document


def refusal(*words, **options):
    return twzsim(*words, status=2, **options)["error"]


def settings(**values):
    """cpu__clock="2GHz" is --set cpu.clock=2GHz."""
    return [
        word
        for key, value in values.items()
        for word in ("--set", f"{key.replace('__', '.')}={value}")
    ]


FLUSHES = guest_program("shared_flushes.c")
TINY_CACHES = settings(
    l1d__size="1KiB", l1d__ways=2, l2__size="4KiB", l2__ways=4, l3__size="8KiB", l3__ways=4
)
TEAM = f'#include "{TESTS / "lib/team.h"}"\n'


def rows(document):
    return {(row["row"], row["variant"]): row["value"] for row in document["rows"]}


def regions(document):
    return {region["name"]: region for region in document["regions"]}


def conforming_regions(name, engine, **values):
    # A fast timer lands interrupts all over the cases.
    document = twzsim(
        "run", guest_program(name), *engine, *settings(**{"guest__timer": "20us"} | values)
    )
    source = guest_program(name if name.endswith(".c") else f"{name}/main.c")
    cases = re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE)
    assert document["console"].splitlines() == [f"ok {case}" for case in cases]
    return regions(document)


def conform(name, engine, **values):
    found = conforming_regions(name, engine, **values)
    return {name: region["counters"] for name, region in found.items()}


def program(folder, body, before=""):
    path = folder / "program.c"
    path.write_text(
        f"#include <twz/twz.h>\n{before}\nint main(int argc, char **argv) {{\n{body}\n}}\n"
    )
    return path


def processes_naming(path):
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if os.fsencode(path) in entry.read_bytes():
                found.append(int(entry.parent.name))
        except OSError:
            continue
    return found


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
