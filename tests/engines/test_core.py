"""The calibrated core against a real Cascade Lake's measurements, and its options."""

from statistics import fmean

import pytest

from support import (
    O3,
    both_engines,
    needs_gem5,
    program,
    quick_or_with_all_gem5,
    regions,
    rows,
    settings,
    twzsim,
)


def errors(document):
    published = (row for row in document["rows"] if row["published"])
    return {row["row"]: abs(row["value"] / row["published"] - 1) for row in published}


def measured(folder, engine, set_up, body, **values):
    """The second of two passes"""
    source = f"""
        {set_up};
        twz_setup_done();
        static const char *names[] = {{"warm-up", "body"}};
        for (volatile int pass = 0; pass < 2; pass++) {{
            const char *name = names[pass];
            twz_region_begin(name);
            {body};
            twz_region_end(name);
        }}
        return 0;"""
    machine = settings(run__fast_forward="on", **values)
    return regions(twzsim("run", program(folder, source), *engine, *machine))["body"]


@quick_or_with_all_gem5
def test_the_table_is_close_to_the_hardware(engine, tmp_path):
    document = twzsim("reproduce", "core", *engine, "--out", tmp_path)
    found = errors(document)
    assert len(found) >= 60
    assert fmean(found.values()) <= 0.10
    assert max(found.values()) <= 0.30, found
    values = rows(document)
    # Two load ports and an adder of one cycle allow no less.
    assert values["load_each", "calibrated"] == pytest.approx(0.5, rel=0.01)
    assert values["add_chain", "calibrated"] == pytest.approx(1, rel=0.01)
    assert values["count_loop", "calibrated"] == pytest.approx(1, rel=0.01)
    assert values["count_loop", "gem5"] == pytest.approx(2, rel=0.01)
    assert "count_loop" in (tmp_path / "core.svg").read_text()


@needs_gem5
def test_the_loops_on_gem5():
    document = twzsim("run", "core", *O3, *settings(run__fast_forward="on"), "--", 1, "loops")
    found = errors(document)
    assert len(found) >= 60
    assert fmean(found.values()) <= 0.10
    assert max(found.values()) <= 0.30, found


@both_engines
def test_a_fused_pair_is_two_instructions_and_one_micro_op(engine, tmp_path):
    loop = 'asm volatile("mov $5000, %%ecx; .p2align 4; 1: dec %%ecx; jnz 1b" ::: "rcx", "cc")'
    ours, stock = (
        measured(tmp_path, engine, "", loop, cpu__microcode=name) for name in ("calibrated", "gem5")
    )
    assert ours["instructions"] == stock["instructions"] == pytest.approx(10_000, abs=50)
    assert ours["counters"]["cpu.uops"] == pytest.approx(5000, abs=100)
    assert ours["cycles"] == pytest.approx(5000, abs=150)


@both_engines
def test_a_preset_has_its_own_costs(engine, tmp_path):
    chain = 'asm volatile(".rept 200; lea 8(%%rax, %%rax), %%rax; .endr" ::: "rax")'
    old, new = (
        measured(tmp_path, engine, "", chain, cpu__costs=name)["cycles"]
        for name in ("cascade-lake", "ice-lake")
    )
    assert old - new == pytest.approx(200 * (3 - 1), abs=20)


@both_engines
def test_a_misprediction_costs_the_penalty(engine, tmp_path):
    body = """for (int n = 0; n < 1000; n++) {
        x ^= x << 13, x ^= x >> 7, x ^= x << 17;
        if (x & 64) asm volatile("nop");
    }"""
    short, long = (
        measured(tmp_path, engine, "uint64_t x = argc", body, cpu__branch_penalty=cycles)
        for cycles in (16, 36)
    )
    wrong = long["counters"]["cpu.mispredicts"]
    assert wrong == pytest.approx(500, rel=0.15)
    assert (long["cycles"] - short["cycles"]) / wrong == pytest.approx(20, abs=2)


FLUSHED = """
    volatile uint64_t *data = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    for (int n = 0; n < 2048; n++) data[n * 8] = 0, twz_clflushopt(&data[n * 8])"""


@both_engines
def test_each_prefetcher_speeds_up_a_dependent_stream(engine, tmp_path):
    body = "for (uint64_t n = 0; n < 1024; n++) n += data[(pass * 1024 + n) * 8]"
    neither, first, second = (
        measured(tmp_path, engine, FLUSHED, body, l1d__prefetcher=l1d, l2__prefetcher=l2)
        for l1d, l2 in (("none", "none"), ("stride", "none"), ("none", "streamer"))
    )
    assert second["cycles"] * 2 < first["cycles"] < 0.7 * neither["cycles"]
    assert neither["counters"]["l2.prefetches"] == first["counters"]["l2.prefetches"] == 0
    assert min(first["counters"]["l1d.prefetches"], second["counters"]["l2.prefetches"]) > 800


@both_engines
def test_the_second_tlbs_index_decides_which_strides_collide(engine, tmp_path):
    """By Gras et al., 128 sets are picked by bits 12 to 18 XOR bits 19 to 25."""
    body = "for (uint64_t n = 0; n < 32; n++) data[n << 19]"
    set_up = f"volatile char *data = twz_obj_new(TWZ_RW | TWZ_VOLATILE); {body} = 1"
    linear, hashed = (
        measured(tmp_path, engine, set_up, body, stlb__index=index)["counters"]["tlb.walks"]
        for index in ("linear", "xor")
    )
    assert linear >= 20
    assert hashed == 0


@both_engines
def test_a_load_that_once_passed_its_store_does_not_wait_for_every_store(engine, tmp_path):
    set_up = """
        static volatile uint8_t text[4096];
        static uint32_t counts[256];
        for (int n = 0; n < 4096; n++) text[n] = n < 64 ? 0 : n"""
    body = """for (int n = 0; n < 4096; n++) {
        if (n < 64) twz_clflushopt((void *)&text[n * 64]);
        asm volatile("incl %0" : "+m"(counts[text[n < 64 ? n % 2 * 63 : n]]));
    }"""
    assert measured(tmp_path, engine, set_up, body)["cycles"] < 4096 * 6
