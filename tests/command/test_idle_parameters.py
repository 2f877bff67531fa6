"""A parameter that does nothing is named, and a result has the parameters that ran."""

import json

import pytest

from support import ATOMIC, QUICK, needs_gem5, program, settings, start, twzsim
from twzsim import api


def idle(document):
    notes = (note.partition(" cannot act: ") for note in document["notes"])
    return {key for keys, found, _ in notes if found for key in keys.split(", ")}


@pytest.mark.parametrize(
    ("engine", "base", "changes"),
    [
        (
            QUICK,
            {},
            "fot.entries=1 fot.hit_cycles=99 jmpp.design=speculative run.quantum=1"
            " nvm.interleave=256B probe.read_window=1 linux.mitigations=pti checkpoint.copy=cow"
            " pfs.entry=syscall",
        ),
        (
            QUICK,
            {"l3.size": 0, "stlb.entries": 0, "nvm.wear_threshold": 0},
            "l3.latency=900 stlb.latency=99 nvm.wear_stall=1s",
        ),
        pytest.param(ATOMIC, {}, "cpu.width=1 cpu.load_queue=8 run.quantum=1", marks=needs_gem5),
    ],
)
def test_keys_that_are_named_indeed_change_nothing(engine, base, changes):
    changed = dict(word.split("=") for word in changes.split())
    plain, other = (
        twzsim("run", "hello", *engine, *settings(**base | each)) for each in ({}, changed)
    )
    assert (idle(plain), idle(other)) == (set(), set(changed))
    assert (plain["cycles"], plain["counters"]) == (other["cycles"], other["counters"])


def test_a_key_that_acts_is_not_named():
    hardware = settings(fot__entries=1, guest__pointers="hardware")
    assert not idle(twzsim("run", "chase", *QUICK, *hardware, "--", 4, 4))
    # It uses fotlea by name, whatever guest.pointers says.
    assert not idle(twzsim("run", "pointers", *QUICK, *hardware[:2], "--", 1, "hardware"))


def test_it_is_named_before_the_run_and_in_a_machine_file_too(tmp_path):
    (tmp_path / "machine.toml").write_text("fot.entries = 8\ncpu.width = 2")
    endless = program(tmp_path, "for (volatile long i = 0;; i++);")
    child = start("run", endless, *QUICK, "--machine", tmp_path / "machine.toml")
    try:
        said = next(line for line in child.stderr if "cannot act" in line)
    finally:
        child.terminate()
        child.communicate()
    assert said.startswith("twzsim: fot.entries cannot act: guest.pointers is software")


@pytest.mark.parametrize(
    "words",
    [
        ["crash", "journal", "--cuts", 1],
        ["reproduce", "idle-latency"],
        ["probe", "--op", "read", "--pattern", "seq", "--size", 64, "--lines", 1000],
    ],
)
def test_other_commands_name_it(words):
    assert idle(twzsim(*words, *QUICK, *settings(fot__entries=8, nvm__banks=2))) == {"fot.entries"}


def test_a_sweep_names_each_key_that_changed_nothing(tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text(
        'workload = "hello"\nengine = "quick"\n[grid]\nfot.entries = [1, 1024]\n'
        'run.hang_time = ["5ms", "6ms"]\ncpu.width = [2, 4]'
    )
    document = twzsim("sweep", spec, "--out", tmp_path / "out")
    assert idle(document) == {"fot.entries"}
    unchanged = [note.split()[1] for note in document["notes"] if "changed nothing" in note]
    assert unchanged == ["fot.entries", "run.hang_time"]
    assert api.load(tmp_path / "out").attrs["notes"] == document["notes"]


def test_the_recorded_pfs_size_is_the_one_that_ran(tmp_path):
    run = ["run", "hello", *QUICK, "--nvm", tmp_path / "a.img"]
    assert twzsim(*run, *settings(nvm__size="32MiB"))["params"]["pfs.size"] == "8MiB"
    again = twzsim(*run, *settings(pfs__size="2MiB"))
    assert (again["params"]["pfs.size"], idle(again)) == ("8MiB", {"pfs.size"})
    (tmp_path / "spec.toml").write_text('workload = "hello"\nset.pfs.size = "2MiB"')
    swept = twzsim("sweep", tmp_path / "spec.toml", *run[2:], "--out", tmp_path / "out")
    (point,) = tmp_path.glob("out/points/*/result.json")
    assert swept["params"] == json.loads(point.read_text())["params"] == again["params"]


def test_a_late_cut_says_so():
    early, late = (twzsim("run", "hello", *QUICK, "--cut-at", each) for each in ("50us", "1s"))
    assert (early["exit_code"], late["exit_code"]) == (None, 0)
    assert ["Power was not cut" in str(each["notes"]) for each in (early, late)] == [False, True]
