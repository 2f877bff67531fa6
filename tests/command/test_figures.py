"""Figures of sweeps: those that a file describes, and those that it gets without."""

import json
import re
from dataclasses import replace
from itertools import combinations

import matplotlib
import pytest
from matplotlib.colors import to_rgb

from support import QUICK, takes_minutes, twzsim
from twzsim.base.paths import CONFIGS
from twzsim.report import charts, default_figures, drawing, styles
from twzsim.run.options import Options
from twzsim.sweep import figure_specs, spec, study
from twzsim.sweep.lines import Lines

GRID = """
workload = "ring.c"
args = ["{objects}"]
engine = "quick"

[grid]
"guest.pointers" = ["software", "hardware"]
"arg.objects" = [4, 16, 64]
"fot.entries" = [8, 32]
"fot.fill" = ["software", "walker"]
"""
RING = """
#include <twz/twz.h>
#ifdef TWZ_HARDWARE_POINTERS
#define VARIANT "hardware"
#else
#define VARIANT "software"
#endif
int main(int argc, char **argv) {
    twz_ptr *first = twz_obj_new(TWZ_RW), *node = first;
    for (long n = 1, count = atol(argv[1]); n <= count; n++) {
        twz_ptr *next = n == count ? first : (twz_ptr *)twz_obj_new(TWZ_RW) + 520 * n;
        twz_ptr_store(node, next, TWZ_RW);
        node = next;
    }
    for (int pass = 0; pass < 3; pass++) {
        twz_region_begin("ring");
        for (int hop = 0; hop < 128; hop++) node = twz_ptr_load(node);
        twz_region_end("ring");
    }
    twz_row_timed("ring", "hop", VARIANT, "ns", "ring", NULL, 128);
    twz_row("ring", "constant", "", 7, "", 1);
    return node != first;
}
"""


def sweep(folder, figures="", status=0):
    (folder / "ring.c").write_text(RING)
    (folder / "spec.toml").write_text(GRID + figures)
    return twzsim("sweep", folder / "spec.toml", "--out", folder / "out", status=status)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    sweep(folder)
    return folder


@pytest.fixture
def found(swept):
    with matplotlib.rc_context(styles.PAPER):
        yield replace(study.load(swept / "out"), figures=())


def drawn(found, described):
    if isinstance(described, dict):
        described = figure_specs.read(described, (), [point.at() for point in found.points], 1)
    (figure,) = drawing.draw(charts.make(described, found, Lines(found)))
    figure.draw_without_rendering()
    return figure


def hop(found, **at):
    wanted = {key.replace("__", "."): value for key, value in at.items()}
    (point,) = (each for each in found.points if wanted.items() <= each.coordinates.items())
    return point.result.rows[0].value


def assert_fit_to_print(figure):
    page = figure.bbox.padded(1)
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    for box in [*boxes, *(legend.get_window_extent() for legend in figure.legends)]:
        assert page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1)
    assert not any(
        legend.get_window_extent().overlaps(box) for legend in figure.legends for box in boxes
    )
    for axes in figure.axes:
        assert axes.get_legend() is None
        labels = [
            each.get_window_extent()
            for each in axes.get_xticklabels(which="both")
            if each.get_text()
        ]
        assert not any(one.overlaps(other) for one, other in combinations(labels, 2))


def test_the_default_figures_put_variants_together_facet_and_skip_constants(found):
    specs = list(default_figures.specs(found, Lines(found)))
    assert [each.title for each in specs] == ["ring: hop", "Where the cycles went"]
    lines, stacks = (drawn(found, each) for each in specs)
    assert [axes.get_title() for axes in lines.axes] == ["fot.entries=8", "fot.entries=32"]
    assert lines.axes[0].get_ylim() == lines.axes[1].get_ylim()
    for axes in lines.axes:
        looks = [each.lines[0] for each in axes.containers]
        assert (
            len({line.get_color() for line in looks})
            == len({line.get_marker() for line in looks})
            == 4
        )
    assert_fit_to_print(lines)
    assert_fit_to_print(stacks)


ONE_PANEL = {"guest.pointers": "hardware", "fot.fill": "walker"}


def test_lines_at_a_columns_width_with_a_baseline(found):
    described = {"x": "arg.objects", "row": "hop", "series": "fot.entries", "width": "8.5cm"}
    described |= {"where": ONE_PANEL, "baseline": {"guest.pointers": "software"}}
    figure = drawn(found, described)
    assert figure.get_figwidth() == pytest.approx(8.5 / 2.54)
    at = {"fot__entries": 8, "fot__fill": "walker"}
    expected = [
        hop(found, arg__objects=n, guest__pointers="hardware", **at)
        / hop(found, arg__objects=n, guest__pointers="software", **at)
        for n in (4, 16, 64)
    ]
    assert list(figure.axes[0].containers[0].lines[0].get_ydata()) == pytest.approx(expected)
    assert_fit_to_print(figure)


def test_bars_of_a_counter_stacks_and_a_heat_map(found):
    common = {"x": "arg.objects", "row": "hop", "where": ONE_PANEL}
    bars = drawn(found, common | {"kind": "bars", "y": "fot.misses", "per": "samples"})
    small, large = ([bar.get_height() for bar in each] for each in bars.axes[0].containers)
    assert (small, large) == (
        pytest.approx([0, 1, 1], abs=0.05),
        pytest.approx([0, 0, 1], abs=0.05),
    )

    at = {"guest__pointers": "hardware", "fot__fill": "walker"}
    values = [
        [hop(found, arg__objects=n, fot__entries=e, **at) for n in (4, 16, 64)] for e in (8, 32)
    ]
    stacks = drawn(found, common | {"kind": "stacked"})
    tops = [[bar.get_y() + bar.get_height() for bar in axes.containers[-1]] for axes in stacks.axes]
    assert tops == [pytest.approx(each) for each in values]
    heat = drawn(found, common | {"kind": "heatmap", "y": "fot.entries"})
    assert heat.axes[0].collections[0].get_array().tolist() == values
    for figure in (bars, stacks, heat):
        assert_fit_to_print(figure)


def test_series_and_causes_differ_in_grey():
    for looks in (styles.SERIES, styles.CAUSES.values()):
        greys = [
            (
                sum(w * c for w, c in zip((0.299, 0.587, 0.114), to_rgb(each.colour), strict=True)),
                each.hatch,
            )
            for each in looks
        ]
        for (one, hatch), (other, theirs) in combinations(greys, 2):
            assert hatch != theirs or abs(one - other) > 0.08


def test_a_sweep_draws_its_figures_and_a_wrong_row_loses_nothing(swept):
    good = '[[figures]]\nname = "../<i>hops"\nx = "arg.objects"\nrow = "hop"\n'
    error = sweep(swept, good + good.replace('"hop"', '"hpo"'), status=2)["error"]
    assert "figure 2: unknown row 'hpo'; did you mean 'hop'" in error
    document = sweep(swept, good)
    assert (document["ran"], document["reused"]) == (0, 24)
    names = ["report.html", *(f"figure-01-i-hops.{kind}" for kind in ("svg", "pdf", "png"))]
    assert document["files"] == [str(swept / "out" / name) for name in names]
    box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (swept / "out" / names[2]).read_bytes())
    assert float(box[1]) == pytest.approx(3.33 * 72)


@pytest.mark.parametrize(
    ("described", "cause"),
    [
        ({}, "x: Field required"),
        ({"x": "fot.entires"}, "did you mean 'fot.entries'"),
        ({"x": "fot.entries", "kind": "pie"}, "'lines', 'bars', 'stacked' or 'heatmap'"),
        ({"x": "fot.entries", "colour": "red"}, "unknown key 'colour'"),
        ({"x": "fot.entries", "y": "l1d.mises"}, "did you mean 'l1d.misses'"),
        ({"x": "fot.entries", "y": "core1.cycles"}, "unknown measure"),
        ({"x": "fot.entries", "series": "fot.entries"}, "only one place"),
        ({"x": "fot.entries", "kind": "heatmap"}, "needs one key as y"),
        ({"x": "fot.entries", "width": 3}, '"column", "page"'),
        ({"x": "fot.entries", "row": "hop", "region": "ring"}, "not both"),
        ({"x": "fot.entries", "where": {"fot.fill": "magic"}}, "not one of"),
        ({"x": "fot.entries", "baseline": {"fot.entries": 64}}, "they have 8, 32"),
        (
            {"x": "fot.fill", "series": ["arg.objects", "fot.entries", "guest.pointers"]},
            "12 series",
        ),
    ],
)
def test_a_bad_figure_is_refused_before_anything_runs(described, cause, tmp_path):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f'"{key}" = {toml(each)}' for key, each in value.items()) + "}"
        return json.dumps(value)

    lines = "".join(f"{key} = {toml(value)}\n" for key, value in described.items())
    error = sweep(tmp_path, f"[[figures]]\n{lines}", status=2)["error"]
    assert "figure 1: " in error and cause in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("studies/*.toml")), ids=lambda path: path.stem)
class TestShippedStudies:
    def test_its_file_is_valid(self, path):
        assert spec.read(path, Options(engine="quick")).figures

    @takes_minutes
    def test_it_gives_figures_fit_to_print(self, path, tmp_path):
        twzsim("sweep", path, *QUICK, "--out", tmp_path)
        found = study.load(tmp_path)
        with matplotlib.rc_context(styles.PAPER):
            for each in found.figures:
                assert_fit_to_print(drawn(found, each))
