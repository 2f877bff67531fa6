"""The checks and declarations that keep the tree in order."""

import pytest

import layers
from support import QUICK, TESTS, twzsim
from twzsim.machine.parameters import declared
from twzsim.run import inert


@pytest.mark.parametrize(
    ("source", "name", "allowed"),
    [
        ("guest-kernel/mm/a.c", "../arch/b.h", True),
        ("guest-kernel/mm/a.c", "../threads/b.h", False),
        ("guest-kernel/mm/a.c", "../checkpoint/hooks.h", True),
        ("guest-kernel/mm/a.c", "../checkpoint/internal.h", False),
        ("guest-userspace/twix/entry/a.c", "../fs/b.h", False),
        ("models/a.cc", "isa/b.hh", True),
        ("isa/a.cc", "models/b.hh", False),
        ("gem5-ext/cpu/a.cc", "quick-engine/b.hh", False),
        ("workloads/apps/a/main.c", "../../lib/b.h", True),
        ("workloads/apps/a/main.c", "../b/b.h", False),
    ],
)
def test_an_include_against_the_layers_is_found(tmp_path, source, name, allowed):
    source = tmp_path / source
    source.parent.mkdir(parents=True)
    source.write_text(f'#include "{name}"\n')
    target = ((source.parent if name.startswith(".") else tmp_path) / name).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch()
    assert [layers.allowed(*use) for use in layers.uses(tmp_path)] == [allowed]


def test_no_test_imports_another():
    for path in TESTS.rglob("*.py"):
        lines = path.read_text().splitlines()
        assert not [line for line in lines if line.startswith(("from test_", "import test_"))], path


def test_every_condition_that_a_parameter_names_exists():
    names = {name for each in declared().values() for name in each.idle_if}
    assert all(inert.condition(name).reason for name in names)


def test_another_compiler_behind_the_same_name_builds_again(own_cache, tmp_path):
    environment, _ = own_cache
    wrapper = tmp_path / "c++"
    wrapper.write_text('#!/bin/sh\necho "another compiler" >&2; exit 1\n')
    wrapper.chmod(0o755)
    assert twzsim("run", "hello", *QUICK, env=environment)["exit_code"] == 0
    failed = twzsim("run", "hello", *QUICK, env=environment | {"CXX": str(wrapper)}, status=3)
    assert "another compiler" in failed["error"]
