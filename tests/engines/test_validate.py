"""`validate`, and through it the quick engine's agreement with gem5."""

import json
from statistics import median

import pytest

from support import O3, QUICK, guest_program, needs_gem5, program, refusal, settings, text, twzsim
from twzsim import api
from twzsim.guest import lookup
from twzsim.run.options import Options
from twzsim.studies import validation


@needs_gem5
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["helo"], "hello"),
        (["hello", "chase", "--", "4"], "exactly one PROGRAM"),
        (["hello", "--set", "cpu.width=0"], "cpu.width"),
    ],
)
def test_bad_input_is_refused(words, cause):
    assert cause in refusal("validate", *words)


def test_every_workload_has_a_small_run():
    options = Options(engine="quick", set={"cpu.width": 2})
    cases = {
        name: validation.small_case(each, (), options) for name, each in lookup.workloads().items()
    }
    assert {case.machine.number("cpu.width") for case in cases.values()} == {2}
    assert cases["contention"].machine.number("cpu.cores") == 2
    assert cases["sqlite"].arguments == ("1", "twz")


@needs_gem5
@pytest.mark.parametrize("machine", ["cascade-lake", "gem5-o3"])
def test_each_mechanism_is_timed_as_on_gem5(machine, tmp_path):
    words = [guest_program("mechanisms.c"), "--machine", machine, "--out", tmp_path, "--", 200]
    document = twzsim("validate", *words)
    (found,) = document["workloads"]
    errors = {region["name"]: region["error_percent"] for region in found["regions"]}
    assert len(errors) == 15
    assert errors == pytest.approx(dict.fromkeys(errors, 0), abs=15)
    assert document["worst_error_percent"] == abs(found["cycles"]["error_percent"]) < 10
    assert json.loads((tmp_path / "result.json").read_text()) == document
    assert "<svg" in (tmp_path / "validation.svg").read_text()
    assert "validate" in refusal("report", tmp_path)


@needs_gem5
def test_lines_pass_between_cores_as_on_gem5():
    """A few cycles decide whether rwlock's threads go to sleep, so one run of it is a toss."""

    def cycles(engine, seed):
        found = twzsim(
            "run", "contention", *engine, *settings(cpu__cores=2, run__perturbation=seed)
        )
        return {"all": found["cycles"]} | {
            each["name"]: each["cycles"] for each in found["regions"]
        }

    true, runs = cycles(O3, 0), [cycles(QUICK, seed) for seed in range(5)]
    usual = {name: median(run[name] for run in runs) for name in true}
    assert len(true) == 8
    assert usual == pytest.approx(true, rel=0.35)
    assert usual["all"] == pytest.approx(true["all"], rel=0.1)


@needs_gem5
def test_a_walk_that_misses_the_tlb_is_timed_as_on_gem5():
    machine = settings(guest__pointers="hardware", fot__entries=8)
    assert twzsim("validate", "chase", *machine, "--", 16, 256)["worst_region_error_percent"] < 15


@needs_gem5
def test_the_api_gives_a_line_for_each_workload(tmp_path):
    options = Options(out=tmp_path, set={"l3.size": 0})
    (line,) = api.validate("chase", arguments=[4, 4], options=options).to_dict("records")
    assert line["name"] == "chase"
    assert line["cycles.quick"] == pytest.approx(line["cycles.gem5"], rel=0.35)


@needs_gem5
def test_a_failure_does_not_lose_the_other_figures(tmp_path):
    words = ["hello", program(tmp_path, "return 3;"), *settings(l3__size=0)]
    printed = text("validate", *words, "--out", tmp_path / "out", status=1)
    assert "hello" in printed
    assert "Mean error" in printed
    saved = json.loads((tmp_path / "out/result.json").read_text())
    assert "status 3" in saved["failures"]["program"]
