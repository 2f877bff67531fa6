"""The fs table, and the planning of its runs. The programs check their own answers."""

import pytest

from support import (
    QUICK,
    needs_busybox,
    regions,
    require_package,
    settings,
    takes_minutes,
    twzsim,
)
from twzsim.build import packages
from twzsim.build.package_files import UnavailableError
from twzsim.commands import display
from twzsim.report import plots
from twzsim.run.options import Options
from twzsim.studies import reproduce, table_runs

PANELS = ["create", "create_shared", "unlink", "rename", "resolve", "resolve_shared", "append"]
PANELS += ["fallocate", "read_shared", "read", "overwrite_shared", "write"]
ENTRIES = ("jmpp", "syscall", "unprotected")


def reproduce_only(names, monkeypatch, out):
    plan = table_runs.plan
    monkeypatch.setattr(
        table_runs, "plan", lambda *given: (run for run in plan(*given) if run.label in names)
    )
    return reproduce.reproduce(["fs"], 1, Options(engine="quick", out=out), plots.draw)


def run(program, *arguments, status=0):
    machine = settings(cpu__cores=2, run__fast_forward="on")
    return twzsim("run", program, *QUICK, *machine, "--", 1, *arguments, status=status)


def short_rows(cores):
    machine = ["--machine", "simurgh", *settings(cpu__cores=cores, run__fast_forward="on")]
    return twzsim("run", "fs", *QUICK, *machine, "--", 1, "micro-short")["rows"]


def test_four_cores_share_the_creates_in_one_directory():
    """The short run makes as many files on any number of cores, so its directory is as large."""

    def create(cores):
        return next(row["value"] for row in short_rows(cores) if row["row"] == "create_shared")

    assert create(1) >= 3 * create(4)


@pytest.mark.parametrize("cores", [10, 32])
def test_a_small_share_of_the_short_run_still_has_every_row(cores):
    assert [row["row"] for row in short_rows(cores) if row["value"] > 0] == PANELS


def test_microbenchmarks(monkeypatch, tmp_path, capsys):
    names = {*(f"micro-1-{entry}" for entry in ENTRIES), "micro-4-jmpp", "dimms-1", "dimms-8"}
    result = reproduce_only(names, monkeypatch, tmp_path)
    found = {(row.row, row.variant, row.threads): row.value for row in result.rows}
    assert all(found[panel, entry, 1] > 0 for panel in PANELS for entry in ENTRIES)
    assert (
        0 < found["resolve", "jmpp less unprotected", 1] < found["resolve", "syscall less jmpp", 1]
    )
    assert found["overwrite_shared", "jmpp", 4] > 2 * found["write", "jmpp", 4]
    assert found["create_shared_media_busy", "jmpp", 4] < 80
    assert 80 <= found["create_shared_media_busy", "jmpp-1dimm", 8] <= 102

    counters = {region.name: region.counters for region in result.regions}
    assert counters["micro-4-jmpp:read_shared"]["nvm.reads"] >= 4 * 128 * 64
    assert counters["micro-4-jmpp:append"]["nvm.writes"] >= 4 * 128 * 64
    assert counters["micro-1-jmpp:unlink"]["jmpp.calls"] == 128
    assert counters["micro-1-syscall:unlink"]["jmpp.calls"] == 0

    assert result.params["cpu.clock"] == "2.5GHz"
    assert "overwrite_shared" in (tmp_path / "fs.svg").read_text()
    display.rows(result, {})
    assert "4 threads" in capsys.readouterr().out


def test_recovery_is_linear(monkeypatch, tmp_path):
    found = {row.row: row.value for row in reproduce_only({"recovery"}, monkeypatch, tmp_path).rows}
    for files in (1024, 2048, 4096):
        step = found[f"recovery_{files}"] - found[f"recovery_{files // 2}"]
        assert step == pytest.approx(found["recovery"] * files / 2, rel=0.1)


def test_rows_without_their_package_are_left_out(monkeypatch, tmp_path):
    def refuse(name):
        raise UnavailableError(f"no {name} here")

    monkeypatch.setattr(packages, "header_flags", refuse)
    result = reproduce_only({"ycsb-1-jmpp", "dimms-1"}, monkeypatch, tmp_path)
    assert [row.row for row in result.rows] == ["create_shared"]
    assert "fs: the rows of fs-leveldb are left out: no leveldb here" in result.notes


def test_set_narrows_the_grids():
    options = Options(engine="quick", set={"cpu.cores": 3, "run.fast_forward": "off"})
    runs = list(table_runs.plan("fs", 7, options))
    assert [run.label for run in runs if run.group == "mixes"] == [f"mixes-3-{e}" for e in ENTRIES]
    assert {(run.machine.values["run.fast_forward"], run.arguments[0]) for run in runs} == {
        ("off", "7")
    }


def test_mixes():
    document = run("fs", "mixes")
    assert list(regions(document)) == ["varmail", "webserver", "webproxy", "fileserver"]
    assert regions(document)["fileserver"]["counters"]["nvm.writes"] > 48 * 1024


@needs_busybox
def test_tar():
    assert regions(run("fs-tar"))["tar_unpack"]["counters"]["nvm.writes"] > 2 * 64 * 512 / 64


@takes_minutes
def test_leveldb():
    require_package("leveldb")
    assert sorted(regions(run("fs-leveldb"))) == [f"ycsb_{end}" for end in (*"abcdef", "load")]


def test_a_failed_call_gives_no_figure():
    assert "No such file or directory" in run("fs", "create", "/absent", status=1)["console"]
