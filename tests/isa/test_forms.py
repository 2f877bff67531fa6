"""Every form of every instruction gives what the host gives. See docs/conformance.md."""

import os

import pytest
from differential import program, runs, selection
from differential.comparison import compare
from differential.model import AF, CF
from differential.records import Records

from support import QUICK, every_cpu, needs_gem5, needs_latest_gem5, takes_minutes
from twzsim.base.paths import CONFIGS

SEED = int(os.environ.get("TWZSIM_TEST_SEED", "0"))
# The share of each mode on O3. The other CPUs are faster, and take a multiple of it.
SHARES = {"plain": 0.05, "fault": 0.003, "race": 0.025}

pytestmark = pytest.mark.skipif(bool(runs.host_lacks()), reason=runs.host_lacks())


def assert_conforms(options, mode, seed, share, values, match=""):
    forms = selection.select(mode, seed, share, match)
    result = runs.check(forms, options, mode == "race", seed, values)
    assert not result.differences, "\n".join(
        [f"{len(result.differences)} forms differ with --seed {seed}", *result.differences[:20]]
    )
    assert result.forms == len(forms) > 0


@pytest.mark.parametrize("mode", selection.MODES)
def test_the_quick_engine_agrees_with_the_host(mode):
    assert_conforms(QUICK, mode, SEED, share=0.15 if mode == "fault" else 1, values=8)


@needs_gem5
@pytest.mark.parametrize("mode", selection.MODES)
@pytest.mark.parametrize(("cpu", "multiple"), [("o3", 1), ("timing", 3), ("atomic", 6)])
def test_gem5_agrees_with_the_host(cpu, multiple, mode):
    options = ["--engine", "gem5", "--cpu", cpu]
    assert_conforms(options, mode, SEED + multiple, SHARES[mode] * multiple, values=4)


@needs_latest_gem5
@takes_minutes
@pytest.mark.parametrize("mode", selection.MODES)
def test_a_board_with_gem5s_prefetcher_and_dram_agrees_too(mode):
    options = ["--board", str(CONFIGS / "boards/prefetch.py")]
    assert_conforms(options, mode, SEED, SHARES[mode], values=4)


@every_cpu
def test_a_store_that_an_x87_exception_withholds_still_faults(engine):
    assert_conforms(engine, "fault", 1230, share=1, values=1, match="^fist.*absent")


def on_host(folder, mode, match):
    """The first matching form's records, inputs and results"""
    records = Records(selection.select(mode, 0, match=match)[0], 0, 16)
    inputs = records.inputs()
    return records, inputs, runs.on_host(program.build([records], [inputs], False, folder))


@pytest.mark.parametrize(
    ("match", "field", "flipped", "differs"),
    [
        (r"^add qword", "memory", 1 << 70, True),
        (r"^add qword", "flags", AF, True),
        (r"^and qword", "flags", AF, False),
        (r"^and qword", "flags", CF, True),
        (r"^div qword", "rdx", 1 << 63, True),
        (r"^mulps", "mxcsr", 0x20, True),
        (r"^fmul st, st\(1\)", "st0", 1, True),
        (r"^fmul st, st\(1\)", "sw", 0x100, False),
        (r"^fmul st, st\(1\)", "sw", 0x200, True),
        (r"^fsin$", "st0", 0x10, True),
        (r"^int3", "outcome", 1, True),
    ],
)
def test_only_what_is_undefined_is_excused(tmp_path, match, field, flipped, differs):
    records, inputs, host = on_host(tmp_path, "plain", match)
    changed = int.from_bytes(host, "little") ^ flipped << 8 * records.offsets[field]
    report = compare(records, inputs, host, changed.to_bytes(len(host), "little"))
    assert (report is not None) == differs


@pytest.mark.parametrize(
    ("match", "faults"),
    [(r"^add qword.*absent", 1), (r"^add qword.*read-only", 1), (r"^cmp qword.*read-only", 0)],
)
def test_the_fault_mode_faults_and_restarts(tmp_path, match, faults):
    records, _, host = on_host(tmp_path, "fault", match)
    assert {records.case(host, n)["outcome"] for n in range(records.count)} == {faults << 24}
