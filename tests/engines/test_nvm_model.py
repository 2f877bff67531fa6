"""The controller against real Optane, and against what its parameters imply."""

import pytest

from support import QUICK, needs_gem5, refusal, rows, settings, takes_minutes, twzsim
from twzsim.run.options import Options
from twzsim.studies import nvm_curves, reproduce


def probe(op, pattern, size, *more, engine=QUICK):
    document = twzsim("probe", "--op", op, "--pattern", pattern, "--size", size, *engine, *more)
    return {row["row"]: row["value"] for row in document["rows"]} | document["counters"]


def test_errors_and_shapes(tmp_path):
    document = twzsim("reproduce", "nvm", *QUICK, "--out", tmp_path)
    assert not any("with the other tables" in note for note in document["notes"])
    found = rows(document)
    at = {row: value for (row, variant), value in found.items() if variant == "twzsim"}
    assert at["mean_error_1dimm"] <= 10
    assert at["mean_error_6dimm"] <= 15
    for op in ("read", "ntstore", "clwb"):  # the knee
        assert at[f"rand_{op}/size=256"] > 3.5 * at[f"rand_{op}/size=64"]
        assert at[f"rand_{op}/size=4096"] < 1.1 * at[f"rand_{op}/size=256"]
    kib16, kib64, mib1, mib16, mib128 = (
        at[f"chase/region={2**bits}"] for bits in (14, 16, 20, 24, 27)
    )
    assert kib64 > 1.5 * kib16
    assert mib16 < 1.03 * mib1
    assert mib128 > 1.15 * mib16
    for curve in ("ntstore_1dimm", "clwb_1dimm", "ntstore_6dimm"):
        assert at[f"seq_{curve}/threads=24"] < 0.7 * at[f"seq_{curve}/threads=4"]
    assert at["small_writes"] == pytest.approx(4, rel=0.02)
    assert ("rand_read", "nvm") in found
    assert "16MiB" in (tmp_path / "nvm.svg").read_text()  # a tick's label


def test_a_table_that_loses_its_own_machine_says_so(tmp_path):
    notes = twzsim("reproduce", "calls", "nvm", *QUICK, "--out", tmp_path)["notes"]
    (note,) = (note for note in notes if "with the other tables" in note)
    assert note.startswith("nvm: ran on cascade-lake")
    assert "optane100-1dimm" in note


def test_bandwidth_and_latency_follow_the_parameters():
    machine = settings(nvm__banks=2, nvm__write_latency="1us", nvm__media_line="512B")
    found = probe("ntstore", "seq", 512, *machine)
    assert found["bandwidth"] == pytest.approx(2 * 512 / 1e-6 / 2**30, rel=0.01)
    assert found["nvm.wpq_stalls"] > 0
    assert probe("ntstore", "rand", 64, *machine)["write_amplification"] == pytest.approx(
        8, rel=0.01
    )
    fast, slow = (
        probe("read", "chase", 64, *settings(nvm__read_latency=t))["latency"]
        for t in ("100ns", "300ns")
    )
    assert slow - fast == pytest.approx(200, abs=1)


def test_only_a_hot_spot_is_wear_levelled():
    hot, spread = (
        probe("ntstore", "seq", 256, "--fence", "--region", region)
        for region in ("32KiB", "128KiB")
    )
    assert hot["nvm.wear_migrations"] >= 2
    assert hot["latency_p99.999"] > 50_000
    assert spread["nvm.wear_migrations"] == 0
    assert spread["latency_p99.999"] < 1000


def test_other_machines():
    def chase(machine):
        return probe("read", "chase", 64, "--machine", machine)["latency"]

    assert chase("cxl") - chase("optane100-1dimm") == pytest.approx(150, abs=1)
    assert chase("dram-nvm") == pytest.approx(90, abs=2)
    assert probe("ntstore", "rand", 64, "--machine", "dram-nvm", "--threads", 32)[
        "write_amplification"
    ] == pytest.approx(1, abs=0.01)


@needs_gem5
@pytest.mark.parametrize("op", ["read", "ntstore", "clwb"])
def test_the_controller_is_the_same_on_gem5(op):
    traffic = [op, "seq", 256, "--threads", 12, "--lines", 40_000]
    on_gem5 = probe(*traffic, engine=["--engine", "gem5"])
    assert on_gem5["bandwidth"] == pytest.approx(probe(*traffic)["bandwidth"], rel=0.02)


@needs_gem5
def test_gem5s_stock_nvm_is_scored_on_the_same_points(monkeypatch, tmp_path):
    first_points = [
        curve.model_copy(update={"at": curve.at[:1]})
        for curve in nvm_curves.curves()
        if curve.name in ("seq_read_1dimm", "seq_read_6dimm", "rand_ntstore")
    ]
    monkeypatch.setattr(nvm_curves, "curves", lambda: first_points)
    result = reproduce.reproduce(["nvm"], 1, Options(engine="gem5", out=tmp_path), lambda *_: None)
    found = {(row.row, row.variant): row for row in result.rows}
    for variant in ("twzsim", "gem5-stock"):
        point = found["seq_read_6dimm", variant]
        error = 100 * abs(point.value / point.published - 1)
        assert found["mean_error_6dimm", variant].value == pytest.approx(error, abs=0.01)
        assert found["mean_error_1dimm", variant].samples == 2
    assert found["rand_ntstore", "twzsim"].value != found["rand_ntstore", "gem5-stock"].value


@needs_gem5
@takes_minutes
def test_errors_over_every_point_on_gem5(tmp_path):
    document = twzsim("reproduce", "nvm", "--engine", "gem5", "--out", tmp_path)
    errors = {(row["row"], row["variant"]): row for row in document["rows"] if row["unit"] == "%"}
    for name, limit in (("mean_error_1dimm", 10), ("mean_error_6dimm", 15)):
        assert errors[name, "twzsim"]["value"] <= limit < errors[name, "gem5-stock"]["value"]
        assert errors[name, "twzsim"]["samples"] == errors[name, "gem5-stock"]["samples"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--size", 100], "multiple of 64"),
        (["--size", 64, "--threads", 33], "1 to 32"),
        (["--size", "4KiB", "--region", 64], "at least one access"),
        (["--size", 64, "--region", "1TiB"], "nvm.size"),
    ],
)
def test_bad_traffic(words, cause):
    assert cause in refusal("probe", "--op", "read", "--pattern", "seq", *words)
