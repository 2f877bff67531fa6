"""Cycle stacks, and counters by core and by ring."""

from functools import cache

import pytest

from support import (
    O3,
    QUICK,
    both_engines,
    guest_program,
    needs_gem5,
    program,
    regions,
    settings,
    twzsim,
)
from twzsim.run import measures

SMALL = {"l2__size": "64KiB", "stlb__entries": 192, "fot__entries": 4, "run__fast_forward": "on"}
CAUSES = measures.declared()["causes"]


@cache
def _bottlenecks(*words):
    return twzsim(
        "run", guest_program("bottlenecks.c"), *settings(**SMALL, guest__timer="200us"), *words
    )


def bottlenecks(engine, *words):
    return _bottlenecks(*engine, "--profile", *words)


def leader(region):
    return max(region["stack"], key=region["stack"].get)


def assert_sums(document, cores=1):
    for region in document["regions"]:
        assert list(region["stack"]) == CAUSES
        assert sum(region["stack"].values()) == region["cycles"] * cores
        assert [sum(core["stack"].values()) for core in region["cores"]] == [
            region["cycles"]
        ] * cores
        own = [entry for entry in document["profile"] if entry["region"] == region["name"]]
        assert sum(entry["cycles"] for entry in own) == region["cycles"] * cores
        assert sum(entry["instructions"] for entry in own) == pytest.approx(
            region["instructions"], abs=3 * cores
        )


@both_engines
def test_each_bottleneck_leads_its_region(engine):
    document = bottlenecks(engine)
    assert_sums(document)
    leaders = {name: leader(region) for name, region in regions(document).items() if name != "all"}
    assert leaders == {name: name.split()[0] for name in leaders}
    assert {*leaders.values(), "other_cores"} == set(CAUSES)


@both_engines
def test_a_line_from_another_core_and_a_miss_that_software_serves(engine):
    two = bottlenecks(engine, *settings(cpu__cores=2))
    assert_sums(two, 2)
    assert [leader(core) for core in regions(two)["other_cores"]["cores"]] == ["other_cores"] * 2
    stack = regions(bottlenecks(engine, *settings(fot__fill="software")))["fot_misses"]["stack"]
    assert stack["fot_misses"] > 0.8 * sum(stack.values())


@both_engines
def test_the_stack_has_the_latencies_that_the_machine_was_given(engine):
    """imul takes 3 cycles and a load from the L1 4, by Intel's manual; four slots fill a cycle."""
    found = regions(bottlenecks(engine, *settings(guest__timer="4ms")))  # no tick falls in these
    for name, latency in (("dependences", 3), ("l1", 4)):
        stack = found[name]["stack"]
        assert stack[name] + stack["retiring"] == pytest.approx(2048 * latency, rel=0.02)
        assert stack["retiring"] == pytest.approx(found[name]["counters"]["cpu.uops"] / 4, rel=0.02)


@needs_gem5
def test_the_engines_agree_on_each_functions_share():
    def shares(engine):
        own = [entry for entry in bottlenecks(engine)["profile"] if entry["region"] == "all"]
        total = sum(entry["cycles"] for entry in own)
        return {entry["function"]: 100 * entry["cycles"] / total for entry in own}

    quick, gem5 = shares(QUICK), shares(O3)
    assert len(quick) > 15
    assert {name: quick.get(name, 0) for name in gem5} == pytest.approx(gem5, abs=5)


@both_engines
def test_profiling_changes_no_figure(engine):
    plain, profiled = _bottlenecks(*engine), bottlenecks(engine)
    assert "profile" not in plain
    for key in ("cycles", "counters", "regions"):
        assert plain[key] == profiled[key]


@both_engines
def test_misses_fall_on_the_functions_and_lines_that_have_them(engine):
    own = {(entry["region"], entry["function"]): entry for entry in bottlenecks(engine)["profile"]}
    assert (own["l1", "in_l1"]["l1d_misses"], own["l1", "in_l1"]["l3_misses"]) == (0, 0)
    assert (own["dram", "in_dram"]["l1d_misses"], own["nvm", "in_nvm"]["l3_misses"]) == (48, 16)
    assert own["tlb_walks", "over_pages"]["tlb_misses"] == pytest.approx(800, abs=5)
    assert own["fot_misses", "translates"]["fot_misses"] == 300
    guesses = own["mispredictions", "guesses"]
    assert guesses["mispredicts"] == pytest.approx(32 * 31 / 2, rel=0.2)
    source = guest_program("bottlenecks.c").read_text().splitlines()
    name, number = guesses["lines"][0]["line"].split(":")
    assert (name, "jc 1f" in source[int(number) - 1]) == ("bottlenecks.c", True)


@both_engines
def test_counters_split_by_ring_and_by_core(engine):
    found = regions(bottlenecks(engine)) | regions(bottlenecks(engine, *settings(cpu__cores=2)))
    for region in found.values():
        for parts in (region["cores"], region["rings"].values()):
            assert sum(part["instructions"] for part in parts) == region["instructions"]
            for name in region["cores"][0]["counters"]:
                assert sum(part["counters"][name] for part in parts) == region["counters"][name]
        for level in ("l1i", "l1d", "l2", "l3", "dtlb", "stlb"):
            assert (
                0
                <= region["counters"][f"{level}.misses"]
                <= region["counters"][f"{level}.accesses"]
            )
    assert found["l1"]["rings"]["0"]["cycles"] == found["l1"]["rings"]["0"]["instructions"] == 0
    assert found["l1"]["counters"]["l1d.accesses"] == pytest.approx(2048, abs=20)
    calls = found["ring_changes"]["rings"]
    assert calls["0"]["instructions"] > 10 * calls["3"]["instructions"] > 10 * 48 * 3
    reader, spinner = (core["counters"]["l1d.misses"] for core in found["other_cores"]["cores"])
    assert reader >= 64 > 4 * spinner


@both_engines
def test_the_declared_counters_are_the_engines(engine):
    (region,) = twzsim("run", "hello", *engine)["regions"]
    lists = measures.declared()
    only_the_other = {"jmpp.started"} if engine == QUICK else {"coherence.snoop_hits"}
    assert set(region["cores"][0]["counters"]) == set(lists["of_a_core"]) - only_the_other
    assert set(region["counters"]) - set(lists["of_a_core"]) == set(lists["shared"])


@both_engines
def test_short_passes_overlapping_regions_and_dropped_ones_sum(engine, tmp_path):
    body = """
        for (int n = 0; n < 40; n++) {
            twz_region_begin("a"); twz_region_begin("b"); twz_region_begin("a");
            twz_ticks();
            twz_region_end("a"); twz_region_end("a"); twz_region_end("b");
        }
        m5_reset_stats(0, 0);
        twz_ticks();
        m5_dump_stats(0, 0);
        dropped();
        return 0;"""
    before = """#include <gem5/m5ops.h>
        __attribute__((noinline))
        static void dropped(void) { for (int n = 0; n < 9; n++) twz_ticks(); }"""
    path = program(tmp_path, body, before)
    document = twzsim("run", path, *engine, "--profile", *settings(cpu__cores=3))
    assert_sums(document, 3)
    assert [region["passes"] for region in document["regions"]] == [80, 40, 1]
    assert regions(document)["a"]["stack"]["idle"] > 1.9 * regions(document)["a"]["cycles"]
    assert "dropped" not in {entry["function"] for entry in document["profile"]}


@needs_gem5
def test_a_cpu_without_a_pipeline_has_counters_and_no_stack():
    atomic = ["--engine", "gem5", "--cpu", "atomic"]
    document = twzsim("run", "hello", *atomic)
    assert document["regions"][0]["stack"] == {}
    assert 0 < document["rings"]["3"]["instructions"] < document["instructions"]
    assert "has none" in twzsim("run", "hello", *atomic, "--profile", status=2)["error"]
