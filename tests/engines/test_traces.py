"""gem5's statistics, debug flags and pipeline view, for one region"""

import re

import pytest

from support import (
    O3,
    QUICK,
    guest_program,
    needs_gem5,
    needs_latest_gem5,
    program,
    refusal,
    regions,
    twzsim,
)

LOOP = """__attribute__((noinline)) void spin_here(long n) {
    __asm__ volatile("1: imul %%rax, %%rax; dec %0; jnz 1b" : "+r"(n) : : "rax");
}"""
BODY = """volatile char *data = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT);
    twz_region_begin("outer");
    for (int pass = 0; pass < 3; pass++) {
        spin_here(50);
        twz_region_begin("in/ner");
        spin_here(100);
        for (int n = 0; n < 20; n++)
            data[(pass * 20 + n) * 192] += 1;
        twz_region_end("in/ner");
    }
    twz_region_end("outer");
    return 0;"""


def statistics(path):
    text = path.read_text()
    assert text.count("Begin Simulation Statistics") == text.count("End Simulation") == 1
    return {name: float(value) for name, value in re.findall(r"^(\w\S*) +(\S+) .*#", text, re.M)}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    words = ["run", program(folder, BODY, LOOP), *O3]
    flags = ["--debug-flags", "Exec,O3PipeView", "--debug-region", "in/ner"]
    return twzsim(*words), twzsim(*words, *flags, "--out", folder / "out"), folder / "out"


@needs_latest_gem5
def test_tracing_moves_no_figure(traced):
    plain, with_flags, _ = traced
    assert (plain["cycles"], plain["regions"]) == (with_flags["cycles"], with_flags["regions"])


@needs_latest_gem5
def test_each_region_has_gem5s_statistics_over_all_its_passes(traced):
    _, document, out = traced
    for name, file in (("outer", "outer.txt"), ("in/ner", "in%2Fner.txt")):
        own, region = statistics(out / "stats" / file), regions(document)[name]
        assert own["simInsts"] == region["instructions"]
        assert own["simTicks"] / own["system.clk_domain.clock"] == region["cycles"]
        assert own["system.cpu.numCycles"] == pytest.approx(region["cycles"], abs=3)
        assert own["system.nvm.nvm.reads"] == region["counters"]["nvm.reads"] > 0
        cpi = own["system.cpu.numCycles"] / own["system.cpu.commitStats0.numInsts"]
        assert own["system.cpu.cpi"] == pytest.approx(cpi, abs=1e-5)
    whole = statistics(out / "stats.txt")["system.cpu.commitStats0.numInsts"]
    assert (
        0
        <= whole - document["instructions"]
        < 0.5 * document["provenance"]["runs"][0]["boot_instructions"]
    )


@needs_latest_gem5
def test_the_trace_has_the_regions_instructions_by_name(traced):
    lines = (traced[2] / "trace.txt").read_text().splitlines()
    multiplies = [line for line in lines if re.search(r"@spin_here\S* +: +imul rax, rax", line)]
    assert len(multiplies) == 3 * 100
    assert sum(bool(re.search(r": dec \w+; jne 0x", line)) for line in lines) == 3 * 100
    assert any("@main+" in line for line in lines)


@needs_latest_gem5
def test_the_pipeline_view_has_whole_records(traced):
    fields = [line.split(":") for line in (traced[2] / "pipeview.txt").read_text().splitlines()]
    stages = ["fetch", "decode", "rename", "dispatch", "issue", "complete", "retire"]
    assert [each[1] for each in fields] == stages * (len(fields) // 7)
    retired = [
        fetch for fetch, last in zip(fields[::7], fields[6::7], strict=True) if last[2] != "0"
    ]
    assert {len(each) for each in retired} == {7}
    numbers = [int(each[5]) for each in fields[::7]]
    assert numbers == sorted(numbers)
    committed = statistics(traced[2] / "stats/in%2Fner.txt")["system.cpu.commitStats0.numOps"]
    assert len(retired) == committed
    assert sum(bool(re.match(r"@spin_here\S* .*imul", each[6])) for each in retired) == 3 * 100


@needs_gem5
def test_what_follows_the_last_dump_is_not_traced(tmp_path):
    flags = ["--debug-flags", "Exec,-ExecMicro", "--debug-region", "stats", "--out", tmp_path]
    calls = ["work", "reset", "work", "dump", "work"]
    twzsim(
        "run", guest_program("m5.c"), "--engine", "gem5", "--cpu", "atomic", *flags, "--", *calls
    )
    assert 2000 <= (tmp_path / "trace.txt").read_text().count("@work") < 2010


@needs_gem5
def test_a_wrong_flag_is_named(tmp_path):
    words = ["run", "hello", *O3, "--out", tmp_path]
    assert "did you mean 'Exec'" in refusal(*words, "--debug-flags", "Exce")
    assert "needs --out" in refusal("run", "hello", *O3, "--debug-flags", "Exec")


def test_flags_need_gem5(tmp_path):
    words = ["run", "hello", *QUICK, "--out", tmp_path]
    assert "need --engine gem5" in refusal(*words, "--debug-flags", "Exec")
    assert "give those too" in refusal(*words, "--debug-region", "walk")
