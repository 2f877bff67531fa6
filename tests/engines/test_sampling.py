"""--sample against whole runs on gem5, and its statistics on populations that are known."""

import csv
import math
import random
import signal

import numpy as np
import pytest

from support import (
    O3,
    QUICK,
    TEAM,
    needs_gem5,
    processes_naming,
    program,
    refusal,
    regions,
    rows,
    settings,
    start,
    twzsim,
    wait_until,
)
from twzsim.run.sampling.alignment import Alignment, Progress
from twzsim.run.sampling.cells import Piece
from twzsim.run.sampling.estimate import FIRST_DRAWS, Estimate, Gaps

SAMPLED = [*O3, "--sample", *settings(sample__window=50_000)]


def estimated(weights, true, seed, most=1000):
    found, count = Estimate(weights, str(seed)), FIRST_DRAWS
    while count:
        for cell in found.draw(count):
            found.measured[cell] = true[cell]
        count = found.more_needed(0.04, most)
    return found


@pytest.mark.parametrize(
    "ratio",
    [
        lambda cell, dice: dice.gauss(1.2, 0.15),
        lambda cell, dice: 0.7 if cell < 600 else 1.1,
        lambda cell, dice: 1.3 if cell % 50 < 25 else 0.9,
    ],
    ids=["noise", "phases", "period"],
)
def test_intervals_cover_as_often_as_they_claim(ratio):
    dice = random.Random(1)
    weights = {cell: dice.randrange(1, 100_000) for cell in range(1200)}
    true = {cell: round(weight * ratio(cell, dice)) for cell, weight in weights.items()}
    found = [estimated(weights, true, seed) for seed in range(100)]
    assert sum(abs(each.cycles - sum(true.values())) <= each.confidence for each in found) >= 92
    assert np.median([each.confidence / each.cycles for each in found]) <= 0.04


def test_only_the_engines_disagreement_costs_windows():
    weights = {cell: 10 ** (cell % 5) for cell in range(1000)}
    found = estimated(weights, {cell: 2 * weight for cell, weight in weights.items()}, 0)
    assert (found.cycles, len(found.drawn)) == (2 * sum(weights.values()), FIRST_DRAWS)


def test_the_noise_of_gaps_costs_no_windows_but_widens_the_interval():
    weights, dice = dict.fromkeys(range(3100), 1000), random.Random(1)
    gaps = Gaps({cell for cell in weights if cell % 31}, confidence=0.04 * 3100 * 1000)
    found = Estimate(weights, "seed", gaps=gaps)
    for cell in found.draw(FIRST_DRAWS):
        found.measured[cell] = dice.randrange(4000) if cell in gaps.cells else 2000
    assert found.more_needed(0.04, 200) == 0
    assert found.cycles == 3100 * 2000
    assert found.confidence == pytest.approx(0.05 * found.cycles)


def test_a_short_region_is_measured_whole():
    assert estimated({3: 10, 4: 50}, {3: 40, 4: 51}, 0).cycles == 91


def test_the_same_work_is_found_at_another_time(tmp_path):
    def progress(name, period):
        np.array([(1000 + n * period, 8) for n in range(1, 101)]).tofile(tmp_path / name)
        return Progress(tmp_path / name, 1000)

    alignment = Alignment(progress("quick", 2), progress("gem5", 5), [], [])
    piece = Piece(
        "work", 0, {"number": 0, "cycles": 0}, {"number": 1, "cycles": 9000}, 1040, 1160, 0
    )
    assert alignment.cycles(piece) == 60 * 5


def agree(sampled, whole):
    for found, true in zip(*([each, *each["regions"]] for each in (sampled, whole)), strict=True):
        assert found["cycles"] == pytest.approx(true["cycles"], abs=found["confidence"])
        cores = len(found["cores"])
        assert found["confidence"] <= (0.041 if cores == 1 else 0.066) * found["cycles"]
        assert sum(found["stack"].values()) == cores * found["cycles"]


@needs_gem5
def test_regions_and_rows_are_gem5s(tmp_path):
    body = """
        uint64_t x = argc;
        for (int pass = 0; pass < 40; pass++) {
            twz_region_begin("work");
            for (int n = 0; n < 600; n++) {
                x = x * 6364136223846793005 + 1;
                if (x >> 63) asm volatile("mfence");
            }
            twz_region_end("work");
        }
        twz_row_timed("table", "step", "", "cycles", "work", NULL, 600);
        return 0;"""
    source = program(tmp_path, body)
    whole, sampled = twzsim("run", source, *O3), twzsim("run", source, *SAMPLED)
    agree(sampled, whole)
    (row,) = sampled["rows"]
    assert row["value"] == pytest.approx(rows(whole)["step", ""], abs=row["confidence"])
    assert sampled["provenance"]["runs"][0]["windows"] < whole["cycles"] / 50_000
    assert "confidence" not in whole


@needs_gem5
def test_a_core_that_spins_is_not_taken_for_work(tmp_path):
    work = """
        static int work(uint64_t member) {
            for (int round = 0; round < 20; round++) {
                for (int n = 0; n < (round % 2 == member ? 500 : 50); n++) asm volatile("mfence");
                meet(2);
            }
            return 0;
        }"""
    body = 'twz_region_begin("team"); run_team(2, work); twz_region_end("team"); return 0;'
    words = [program(tmp_path, body, TEAM + work), *settings(cpu__cores=2)]
    sampled = twzsim("run", *words, *SAMPLED)
    agree(sampled, twzsim("run", *words, *O3))
    assert any("wider than sample.error" in note for note in sampled["notes"])


@needs_gem5
def test_a_sweep_gives_each_interval(tmp_path):
    program(tmp_path, 'twz_setup_done(); twz_region_begin("a"); twz_region_end("a"); return 0;')
    (tmp_path / "spec.toml").write_text('workload = "program.c"\nsample = true')
    twzsim("sweep", tmp_path / "spec.toml", *O3, "--out", tmp_path / "out")
    (line,) = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert 0 < float(line["confidence"]) < float(line["cycles"])


@needs_gem5
@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_no_copy_of_gem5_outlives_the_command(kill, tmp_path):
    source = program(tmp_path, 'for (int n = 0; n < 1000000; n++) asm("mfence"); return 0;')
    out = tmp_path / "out"
    with start("run", source, *O3, "--sample", "--out", out) as running:
        wait_until(lambda: any(out.glob("sampling/window-*/gem5.progress")), "a window")
        running.send_signal(kill)
        running.communicate()
    wait_until(lambda: not processes_naming(out), "their end", seconds=20)


@needs_gem5
def test_a_wait_without_pause_gives_no_figure(tmp_path):
    work = """
        static volatile int done;
        static int work(uint64_t member) {
            while (member == 1 && !done);
            for (volatile int n = 0; member == 0 && n < 1000000; n++);
            return !(done = 1);
        }"""
    source = program(tmp_path, "run_team(2, work); return 0;", TEAM + work)
    assert "without `pause`" in refusal("run", source, *SAMPLED, *settings(cpu__cores=2))


@needs_gem5
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (settings(checkpoint__interval="1ms"), "checkpoints come by the clock"),
        (["--profile"], "no --profile"),
        (["--cut-at", "1ms"], "no --cut-at"),
        (["--cpu", "atomic"], "follows a pipeline"),
    ],
)
def test_what_cannot_be_sampled_says_why(words, cause):
    assert cause in refusal("run", "hello", *SAMPLED, *words)


def test_overlapping_regions_share_most_windows():
    whole = dict.fromkeys(range(5000), 100)
    inner = {cell: 100 for cell in whole if cell > 40}
    drawn = [Estimate(weights, "seed").draw(FIRST_DRAWS) for weights in (whole, inner)]
    assert len(drawn[0] & drawn[1]) >= FIRST_DRAWS - 2


def test_a_cell_is_drawn_in_proportion_to_its_weight():
    weights = {cell: 1 + 3 * (cell % 2) for cell in range(600)}
    drawn = [cell for seed in range(200) for cell in Estimate(weights, str(seed)).draw(12)]
    assert sum(cell % 2 for cell in drawn) / len(drawn) == pytest.approx(0.8, abs=0.03)


PHASES = """
    static uint32_t links[1 << 20];
    uint32_t at = 0;
    twz_region_begin("short");
    for (int n = 0; n < 1000; n++) asm volatile("mfence");
    twz_region_end("short");
    twz_region_begin("phases");
    for (uint32_t n = 0; n < 1 << 20; n++) links[n] = (n * 1664525 + 1013904223) % (1 << 20);
    uint64_t began = twz_now();
    for (int size = 10; size <= 20; size += 5)
        for (int n = 0; n < 700000; n++) at = links[(at + n) % (1 << size)];
    twz_row("table", "clock", "", twz_now() - began, "cycles", 1);
    twz_region_end("phases");
    twz_row_timed("table", "all", "", "cycles", "phases", NULL, 1);
    twz_printf("%u\\n", at);
    return 0;"""


def test_the_quick_engine_alone_follows_a_loop_whose_cost_changes(tmp_path):
    source = program(tmp_path, PHASES)
    whole, sampled = twzsim("run", source, *QUICK), twzsim("run", source, *QUICK, "--sample")
    assert sampled["console"] == whole["console"]
    true, found = regions(whole), regions(sampled)
    for name in true:
        assert found[name]["cycles"] == pytest.approx(
            true[name]["cycles"], abs=found[name]["confidence"]
        )
        assert sum(found[name]["stack"].values()) == found[name]["cycles"]
    assert rows(sampled) == pytest.approx(rows(whole), rel=0.1)
    assert sampled["rows"][1]["confidence"] == pytest.approx(
        found["phases"]["confidence"], rel=0.01
    )
    # What missed the gaps is left out.
    assert found["short"]["counters"].keys() == true["short"]["counters"].keys()
    assert {name.partition(".")[0] for name in found["phases"]["counters"]} == {"fot", "jmpp"}


@needs_gem5
def test_gem5_samples_a_region_in_which_the_quick_engine_leaves_gaps(tmp_path):
    """So many dependent multiplications take three cycles each, by Intel's tables."""
    body = """
        uint64_t x = argc;
        twz_setup_done();
        twz_region_begin("chain");
        for (int n = 0; n < 6000000; n++) asm volatile(".rept 16; imul %0, %0; .endr" : "+r"(x));
        twz_region_end("chain");
        return 0;"""
    words = [program(tmp_path, body), *SAMPLED, *settings(run__fast_forward="on")]
    (chain,) = twzsim("run", *words)["regions"]
    assert "cpu.uops" not in chain["counters"]
    assert chain["cycles"] == pytest.approx(6_000_000 * 16 * 3, rel=0.01)


def test_a_difference_is_as_uncertain_as_both_its_regions(tmp_path):
    body = """
        for (int which = 0; which < 2; which++) {
            twz_region_begin(which ? "more" : "less");
            for (int n = 0; n < 3000000 + which * 30000; n++) asm volatile("nop");
            twz_region_end(which ? "more" : "less");
        }
        twz_row_timed("table", "difference", "", "cycles", "more", "less", 1);
        return 0;"""
    sampled = twzsim("run", program(tmp_path, body), *QUICK, "--sample")
    both = math.hypot(*(region["confidence"] for region in sampled["regions"]))
    assert sampled["rows"][0]["confidence"] == pytest.approx(both, rel=0.01)
    assert not [note for note in sampled["notes"] if "touched no NVM" in note]  # a gap may have
