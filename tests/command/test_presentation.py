"""What is shown keeps its value and its spelling, and is of the latest result."""

import pytest

from support import QUICK, twzsim
from twzsim.base import progress
from twzsim.base.files import write_json
from twzsim.commands import display
from twzsim.guest.manifests import Ratio, Table
from twzsim.report import formats, writer
from twzsim.run import folders
from twzsim.run.options import Options
from twzsim.run.results import Result, Row
from twzsim.studies import ratios
from twzsim.sweep import spec, study


def result_of(*rows):
    return Result("quick", {"cpu.clock": "1GHz"}, {}, rows=list(rows))


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.0012, "0.0012"),
        (-0.012345, "-0.0123"),
        (0.05, "0.05"),
        (2.5e-9, "2.5e-09"),
        (0, "0.00"),
        (100, "100.00"),
        (5.678, "5.68"),
        (12345.6, "12,346"),
    ],
)
def test_small_values_keep_their_digits(value, shown):
    assert display.number(value) == shown


def test_a_small_ratio_is_not_rounded_away():
    result = result_of(Row("t", "a", "", 1, "ns"), Row("t", "b", "", 80_000, "ns"))
    ratio = Ratio(row="a/b", variant="", of=("t", "a", ""), over=("t", "b", ""))
    ratios.add(result, {"t": Table(title="", ratios=[ratio])})
    assert result.rows[-1].value == 0.0000125


def test_seconds_carry_into_minutes():
    shown = map(progress.duration, (0.2, 59.6, 179.7, 3599.9))
    assert list(shown) == ["0:00", "1:00", "3:00", "1:00:00"]


@pytest.mark.parametrize("micro", ["\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}"])
def test_latex_prints_the_micro_sign(micro):
    found = study.of_result("run", result_of(Row("t", "pause", "", 0.0012, f"{micro}s")))
    assert r"0.0012 & \ensuremath{\mu}s" in formats.as_latex(found)


def test_a_sweeps_arguments_stay_as_typed(tmp_path):
    (tmp_path / "a.toml").write_text(
        'workload = "hello"\nargs = [1e6, 1.50, true, 1_000, "{x}"]\ngrid."arg.x" = [2E-3, 7]'
    )
    first, second = spec.read(tmp_path / "a.toml", Options(engine="quick")).points
    assert first.arguments == ("1e6", "1.50", "true", "1000", "2E-3")
    assert (first.coordinates, second.coordinates) == ({"arg.x": "2E-3"}, {"arg.x": 7})


def store(folder, table):
    with folders.claim(folder, "run") as out:
        write_json(out / folders.RESULT, result_of(Row(table, "r", "", 1, "ns")).document())


def test_reusing_out_leaves_no_earlier_report(tmp_path):
    store(tmp_path, "old")
    earlier = writer.write_folder(tmp_path, ["csv", "md", "tex", "svg"])
    (tmp_path / "mine.svg").write_text("kept")
    twzsim("run", "hello", *QUICK, "--out", tmp_path)
    assert len(earlier) == 4
    assert not any(path.exists() for path in earlier)
    assert (tmp_path / "mine.svg").read_text() == "kept"


def test_a_reports_out_holds_one_result_and_the_users_edits(tmp_path):
    paper = tmp_path / "paper"
    for name in ("old", "new"):
        store(tmp_path / name, name)
    writer.write_folder(tmp_path / "old", ["csv", "tex", "svg"], paper)
    (paper / "report.tex").write_text("edited")
    for kind in ("md", "svg"):
        writer.write_folder(tmp_path / "new", [kind], paper)
    names = sorted(path.name for path in paper.glob("[!.]*"))
    assert names == ["figure-01-new.svg", "report.md", "report.tex"]
