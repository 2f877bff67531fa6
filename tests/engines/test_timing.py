"""The engines give the latencies that the parameters state."""

import pytest

from support import (
    QUICK,
    both_engines,
    guest_program,
    program,
    regions,
    rows,
    settings,
    twzsim,
)


@both_engines
def test_load_to_use_latencies(engine):
    machine = settings(
        l1d__size="4KiB", l2__size="16KiB", l3__size="88KiB",
        l1d__latency=5, l2__latency=14, l3__latency=50, cpu__clock="2GHz", dram__latency="60ns",
        dram__row_miss_latency="0ns", l1d__prefetcher="none", l2__prefetcher="none",
    )  # fmt: skip
    sizes = ["2048", "12288", "65536", "131072"]
    found = rows(twzsim("run", guest_program("latency.c"), *engine, *machine, "--", *sizes))
    *caches, memory = (found[size, "load"] for size in sizes)
    assert caches == pytest.approx([5, 14, 50], abs=0.1)
    assert memory == pytest.approx(50 + 120, abs=6)


@both_engines
def test_independent_flushes_overlap_and_a_fence_waits(engine, tmp_path):
    body = """
        volatile char *data = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
        for (int pass = 0; pass < 4; pass++) {
            int lines = pass % 2 ? 8 : 1;
            const char *name = pass < 2 ? "warm-up" : lines == 1 ? "one" : "eight";
            for (int i = 0; i < 8; i++) data[i * 64] = 1;
            twz_region_begin(name);
            twz_persist(data, lines * 64);
            twz_region_end(name);
        }
        return 0;"""
    machine = settings(cpu__clock="2GHz", nvm__link_latency="200ns")
    found = regions(twzsim("run", program(tmp_path, body), *engine, *machine))
    assert found["eight"]["counters"]["nvm.writes"] == 8
    assert found["one"]["cycles"] > 2 * 225
    assert found["eight"]["cycles"] < 1.5 * found["one"]["cycles"]


@both_engines
def test_a_fast_forward_leaves_the_nvm_no_backlog(engine, tmp_path):
    body = """
        volatile char *data = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
        for (int i = 0; i < 4096; i++) {
            data[i % 64 * 64] = 1;
            twz_persist(&data[i % 64 * 64], 1);
        }
        twz_setup_done();
        twz_region_begin("first");
        data[0] = 2;
        twz_persist(data, 1);
        twz_region_end("first");
        return 0;"""
    machine = settings(run__fast_forward="on")
    first = regions(twzsim("run", program(tmp_path, body), *engine, *machine))["first"]
    assert first["counters"]["nvm.writes"] == 1
    assert first["cycles"] < 5000


@both_engines
def test_pause_holds_its_core(engine, tmp_path):
    body = """
        twz_region_begin("pauses");
        for (int i = 0; i < 200; i++) __builtin_ia32_pause();
        twz_region_end("pauses");
        return 0;"""
    machine = settings(cpu__pause_cycles=500, run__fast_forward="off")
    found = regions(twzsim("run", program(tmp_path, body), *engine, *machine))
    assert 500 < found["pauses"]["cycles"] / 200 < 525


@both_engines
def test_idle_latencies_from_a_guest(engine):
    machine = ["--machine", "optane100-1dimm", *settings(run__fast_forward="on")]
    for row in twzsim("reproduce", "idle-latency", *engine, *machine)["rows"]:
        if row["variant"] == "nvm":
            assert row["value"] == pytest.approx(row["published"], rel=0.25), row


@both_engines
def test_the_walker_beats_software_fill_and_barely_slows_a_hit(engine):
    def measure(fill):
        machine = settings(fot__fill=fill, run__fast_forward="on")
        document = twzsim("run", "pointers", *engine, *machine, "--", 1, "hardware")
        return rows(document), regions(document)["fot_uncached.hardware"]

    (software, unwalked), (walker, walked) = measure("software"), measure("walker")
    for variant in ("hardware", "hardware-dependent"):
        assert walker["fot_uncached", variant] < 0.8 * software["fot_uncached", variant]
    chase = "fot_cached", "hardware-dependent"
    assert walker[chase] == pytest.approx(software[chase], rel=0.05)
    assert unwalked["counters"]["fot.walks"] == walked["counters"]["fot.failed_walks"] == 0
    assert walked["counters"]["fot.walks"] == 64 * walked["passes"]


def test_fast_forward_skips_the_time_of_set_up_and_leaves_the_caches_warm(tmp_path):
    body = """
        volatile char *data = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
        for (int i = 0; i < 2000; i++) { data[i * 64] = 1; twz_persist(data + i * 64, 1); }
        twz_setup_done();
        for (int i = 0; i < 2000; i += 64) data[i * 64];
        twz_region_begin("read");
        for (int i = 0; i < 2000; i++) data[i * 64];
        twz_region_end("read");
        return 0;"""
    slow, fast = (
        twzsim("run", program(tmp_path, body), *QUICK, *settings(run__fast_forward=choice))
        for choice in ("off", "on")
    )
    assert fast["cycles"] < slow["cycles"] / 3
    assert fast["instructions"] == pytest.approx(slow["instructions"], rel=0.01)
    assert fast["regions"][0]["cycles"] == pytest.approx(slow["regions"][0]["cycles"], rel=0.05)


def test_fot_policies_differ_on_a_loop_just_too_large():
    def misses(policy, objects):
        machine = settings(guest__pointers="hardware", fot__policy=policy)
        region = regions(twzsim("run", "chase", *QUICK, *machine, "--", objects, 400))["chase"]
        return region["counters"]["fot.misses"] / (3 * 400)

    assert misses("lru", 20) == 0
    assert misses("lru", 40) == misses("fifo", 40) == 1
    assert misses("mru", 40) < misses("random", 40) < 0.6
