"""Profiles through every layer, their call paths, and the timeline."""

import json
import subprocess
from collections import Counter
from itertools import pairwise

import pytest

from support import (
    O3,
    QUICK,
    both_engines,
    guest_program,
    needs_gem5,
    needs_linux,
    program,
    settings,
    takes_minutes,
    text,
    twzsim,
)
from twzsim.base.paths import ROOT

FORWARDED = settings(run__fast_forward="on")


def files_of(document):
    found = Counter()
    for entry in document["profile"]:
        found[entry["file"]] += entry["cycles"]
    return found


def cycles_below(document, *names):
    return sum(
        path["cycles"] for path in document["call_paths"] if set(names) <= set(path["functions"])
    )


def assert_each_thread_keeps_its_callers(document):
    first, other = (
        cycles_below(document, name, "leaf") for name in ("first_thread", "other_thread")
    )
    (leaf,) = (entry["cycles"] for entry in document["profile"] if entry["function"] == "leaf")
    assert first + other == pytest.approx(leaf, rel=0.02)
    assert first / other == pytest.approx(7, rel=0.3)
    assert cycles_below(document, "first_thread", "other_thread") == 0
    assert max(path["functions"].count("tree") for path in document["call_paths"]) <= 3


@both_engines
def test_through_twix_the_file_system_the_kernel_and_a_child(engine, tmp_path):
    source = tmp_path / "child.c"
    source.write_text(
        "#include <stdlib.h>\nstatic volatile long sink;\n"
        "__attribute__((noinline)) void only_in_the_child(void) { while (sink < 900) sink++; }\n"
        "int main(void) { only_in_the_child(); return 0; }\n"
    )
    text("cc", "-O1", "-g", source, "-o", tmp_path / "child")
    words = ["--profile", "--file", f"{tmp_path}/child:/child", "--out", tmp_path / "out"]
    document = twzsim(
        "run", guest_program("layers.c"), *engine, *FORWARDED, *words, "--", "/pfs/f", "/child"
    )
    assert set(files_of(document)) == {"layers", "child", "twix", "pfs", "kernel"}
    lines = {e["file"] for e in document["profile"] if e["lines"]}
    assert lines == set(files_of(document))
    (child,) = (e for e in document["profile"] if e["function"] == "only_in_the_child")
    assert (child["file"], child["lines"][0]["line"]) == ("child", "child.c:3")
    assert_each_thread_keeps_its_callers(document)
    assert any(
        {"first_thread"} <= {*path["functions"]} and path["files"][-1] == "pfs"
        for path in document["call_paths"]
    )

    exported = json.loads((tmp_path / "out/profile.speedscope.json").read_text())
    (profile,) = exported["profiles"]
    assert sum(profile["weights"]) == profile["endValue"] == document["regions"][0]["cycles"]
    names = [frame["name"] for frame in exported["shared"]["frames"]]
    chains = [[names[frame] for frame in sample] for sample in profile["samples"]]
    assert chains == [path["functions"] for path in document["call_paths"]]


def built_on_the_host(folder):
    includes = [f"-I{ROOT}/{part}/include" for part in ("isa", "guest-userspace/libtwz")]
    command = [
        "g++",
        "-xc",
        "-O1",
        "-g",
        *includes,
        guest_program("layers.c"),
        "-o",
        folder / "layers",
    ]
    subprocess.run(command, check=True)
    return folder / "layers"


@both_engines
def test_through_a_shared_library(engine, tmp_path):
    document = twzsim(
        "run", built_on_the_host(tmp_path), *engine, *FORWARDED, "--profile", "--", "/tmp/f"
    )
    named = {(entry["function"], entry["file"]) for entry in document["profile"]}
    assert any(function.endswith("sched_yield") and file == "libc.so.6" for function, file in named)
    assert "" not in files_of(document)


@needs_linux
@pytest.mark.parametrize("engine", [QUICK, pytest.param(O3, marks=[needs_gem5, takes_minutes])])
def test_through_linux(engine, tmp_path):
    path = built_on_the_host(tmp_path)
    document = twzsim("run", path, "--os", "linux", *engine, "--profile", "--", "/tmp/f")
    assert {"layers", "libc.so.6", "linux"} <= set(files_of(document))
    assert_each_thread_keeps_its_callers(document)
    (scheduler,) = (entry for entry in document["profile"] if entry["function"] == "__schedule")
    assert any(line["line"].startswith("core.c:") for line in scheduler["lines"])
    assert cycles_below(document, "other_thread", "__schedule") > 0


def test_a_program_without_regions_is_profiled_whole(tmp_path):
    path = program(tmp_path, "return (int)twz_ticks() < 0;")
    document = twzsim("run", path, *QUICK, "--profile")
    assert {entry["region"] for entry in document["profile"]} == {"(whole program)"}
    assert sum(entry["cycles"] for entry in document["profile"]) == document["cycles"]
    shown = text("run", path, *QUICK, "--profile")
    assert all(
        word in shown for word in ("leading causes", "Profile of", "kernel", "hottest lines")
    )


@both_engines
def test_the_timeline(engine, tmp_path):
    before = """
        static int touch(uint64_t pages) {
            char *memory = twz_obj_new(TWZ_RW);
            twz_region_begin("<b>touch");
            for (uint64_t page = 0; page < pages; page++) memory[page * TWZ_PAGE_SIZE] = 1;
            twz_region_end("<b>touch");
            return 0;
        }"""
    body = """
        struct twz_thread other;
        twz_setup_done();
        twz_thread_spawn(&other, touch, 7, 0);
        touch(5);
        twz_thread_join(&other);
        static uint32_t word;
        twz_wait(&word, 0, twz_now() + 1000000);
        return 0;"""
    machine = settings(cpu__cores=2, checkpoint__interval="300us", guest__timer="100us")
    path = program(tmp_path, body, before)
    document = twzsim(
        "run", path, *engine, *FORWARDED, *machine, "--profile", "--out", tmp_path / "out"
    )
    events = json.loads((tmp_path / "out/timeline.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    for track in {event["tid"] for event in slices}:
        own = sorted((event["ts"], event["dur"]) for event in slices if event["tid"] == track)
        assert all(ts + dur <= later + 1e-5 for (ts, dur), (later, _) in pairwise(own))
    passes = [[event for event in events if event["ph"] == phase] for phase in "be"]
    assert {event["name"] for event in passes[0]} == {"<b>touch"}
    faults = []
    for begin, end in zip(*passes, strict=True):
        inside = [
            e for e in slices if e["pid"] == begin["pid"] and begin["ts"] <= e["ts"] < end["ts"]
        ]
        faults.append(sum(event["name"] == "page fault" for event in inside))
    assert sorted(faults) == pytest.approx([5, 7], abs=2)
    microseconds = sum(end["ts"] - begin["ts"] for begin, end in zip(*passes, strict=True))
    assert microseconds * 2300 == pytest.approx(document["regions"][0]["cycles"], rel=0.002)
    idle = sum(event["dur"] for event in slices if event["name"] == "idle")
    assert idle > 2 * 0.5 * 1000000 / 2300, "both cores sleep through most of the wait"
    for core in (1, 2):
        names = Counter(event["name"] for event in slices if event["pid"] == core)
        assert names["idle"] and any(name.startswith("thread") for name in names)
        assert names["checkpoint (committed)"] == document["counters"]["checkpoint.committed"] > 0
