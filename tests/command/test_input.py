"""Bad input gets one clear message before anything runs."""

import json
import random
import tomllib

import pytest

from support import ENVIRONMENT, QUICK, refusal, text, twzsim
from twzsim.base import units
from twzsim.base.paths import ROOT
from twzsim.machine import presets


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--set", "fot.entrys=8"], "did you mean 'fot.entries'"),
        (["--set", "cpu.clock=2.3GB"], "cpu.clock: '2.3GB' has a bad unit"),
        (["--set", "nvm.read_latency=305"], "has no unit"),
        (["--set", "l2.size=1MB"], "use MiB"),
        (["--set", "cpu.clock=2,3GHz"], "comma is ambiguous"),
        (["--set", "fot.entries=0"], "out of range"),
        (["--set", "fot.entries=1.5"], "whole number"),
        (["--set", "fot.ways=5"], "multiple of fot.ways"),
        (["--set", "l1d.size=24KiB"], "power of two"),
        (["--set", "fot.policy=clock"], "not one of fifo, lru"),
        (["--set", "fot.entries"], "KEY=VALUE"),
        (["--machine", "cascadelake"], "did you mean 'cascade-lake'"),
        (["--engine", "quick", "--cpu", "timing"], "needs gem5"),
        (["--engine", "fast"], "invalid choice"),
        (["--kernel", __file__], "not an x86-64 ELF"),
        (["--os", "linus"], "did you mean 'linux'"),
        (["pointers", "--os", "linux"], "has no Linux rows"),
        (["pointer"], "did you mean 'pointers'"),
        (["--scale", "0"], "--scale"),
        (["--out", ROOT / "isa"], "not twzsim's"),
    ],
)
def test_refusals(words, cause, tmp_path):
    unbuilt = ENVIRONMENT | {"TWZSIM_CACHE": str(tmp_path)}
    assert cause in refusal("reproduce", *words, env=unbuilt)
    assert not list(tmp_path.rglob("*.o"))


def test_gem5_is_never_a_quiet_fallback():
    bare = {key: value for key, value in ENVIRONMENT.items() if key != "GEM5"} | {
        "PATH": "/nonexistent"
    }
    assert "no gem5 was found" in refusal("reproduce", "--engine", "gem5", env=bare)
    assert "no gem5 was found" in refusal("validate", env=bare)
    assert "no gem5 binary at /absent" in refusal("reproduce", env=bare | {"GEM5": "/absent"})


@pytest.mark.parametrize(
    ("name", "identity", "source_version", "cause"),
    [
        ("gem5.opt", {"isas": ["ARM"]}, "24.0.0.1", "built for ARM"),
        ("gem5.fast", {"tracing": False}, "24.0.0.1", "fast variant"),
        ("gem5.debug", {}, "24.0.0.1", "debug variant"),
        ("gem5.opt", {"version": "23.1.0.0"}, "23.1.0.0", "works with gem5 24.0 and 25.1"),
        ("gem5.opt", {}, "24.1.0.0", "would not match"),
        ("gem5.opt", {}, None, "not in its build folder"),
        ("gem5.opt", None, None, "not a working gem5"),
    ],
)
def test_an_unsuitable_gem5(name, identity, source_version, cause, tmp_path):
    good = {
        "version": "24.0.0.1",
        "compiled": "",
        "tracing": True,
        "isas": ["X86"],
        "python_include": "",
    }
    binary = tmp_path / "build/X86" / name
    binary.parent.mkdir(parents=True)
    answer = "" if identity is None else f"twzsim-identity {json.dumps(good | identity)}"
    binary.write_text(f"#!/bin/sh\necho '{answer}'\n")
    binary.chmod(0o755)
    if source_version:
        (binary.parent / "params").mkdir()
        (binary.parent / "params/X86TLB.hh").touch()
        (tmp_path / "src/base").mkdir(parents=True)
        (tmp_path / "src/base/version.cc").write_text(f'gem5Version = "{source_version}"')
    private = ENVIRONMENT | {"TWZSIM_CACHE": str(tmp_path / "cache"), "GEM5_SOURCE": ""}
    assert cause in refusal("run", "hello", "--gem5", binary, env=private)
    assert cause in refusal("doctor", "--gem5", binary, env=private)


def test_machine_files_as_people_save_them(tmp_path):
    spellings = [
        b'[cpu]\nclock = "2.5GHz"\n[nvm]\nread_latency = "300ns"\n',
        b'\xef\xbb\xbf"cpu.clock" = "2.5ghz"\r\nnvm.read_latency = "300 ns"\r\n',
        'cpu = { clock = "2500 MHz" }\n'
        '"nvm.read_latency" = "0.3\N{NO-BREAK SPACE}\N{MICRO SIGN}s"'.encode(),
    ]
    for number, spelling in enumerate(spellings):
        (tmp_path / f"{number}.toml").write_bytes(spelling)
        found = twzsim("params", "--machine", tmp_path / f"{number}.toml")["params"]
        assert (found["cpu.clock"], found["nvm.read_latency"]) == ("2.5GHz", "300ns")
    assert (
        twzsim("params", "--machine", tmp_path / "0.toml", "--set", "cpu.clock=1GHz")["params"][
            "cpu.clock"
        ]
        == "1GHz"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("cpu.clock = 2.3", "bad.toml: cpu.clock: 2.3 has no unit"),
        ('"cpu.width" = 2\n[cpu]\nwidth = 3', "cpu.width is given twice"),
        ('base = "bad.toml"', "its own base"),
        ("[cpu", "not valid TOML"),
        ("", "bad.toml is empty"),
    ],
)
def test_bad_machine_files(content, cause, tmp_path):
    (tmp_path / "bad.toml").write_text(content)
    assert cause in refusal("params", "--machine", tmp_path / "bad.toml")


def test_shown_values_parse_back():
    generator = random.Random(1)
    for _ in range(500):
        kind = generator.choice(list(units.UNITS))
        value = generator.randrange(5000) * generator.choice(list(units.UNITS[kind].values()))
        assert units.parse(kind, units.show(kind, value)) == value


def test_every_preset_boots():
    for name in twzsim("list")["machines"]:
        assert "5050" in twzsim("run", "hello", *QUICK, "--machine", name)["console"]


def test_the_optane_presets_differ_only_in_dimms():
    one, six = (presets.load(f"optane100-{count}dimm") for count in (1, 6))
    assert {key for key in one if one[key] != six[key]} == {"nvm.dimms"}


def test_the_documented_parameters_are_the_declared_ones():
    assert text("params", "--markdown") in (ROOT / "docs/parameters.md").read_text()


def test_the_package_pins_what_the_checkout_locks():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    locked = {line for lock in ROOT.glob("requirements*.lock") for line in lock.read_text().split()}
    assert set(project["dependencies"]) <= locked
