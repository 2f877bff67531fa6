"""Reports and the Python API."""

import csv
import json
import os
import re
import shutil
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from support import QUICK, TESTS, program, refusal, takes_minutes, text, twzsim
from twzsim import api
from twzsim.errors import InputError

LABEL = (
    "=1+1 <img src=x onerror=document.title='run'><script>document.title='run'</script>"
    " $\\input{x}%_&|é"
)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    before = """
        static void touch(volatile long *data) __asm__("<img src=x onerror=alert(1)>");
        __attribute__((noinline)) static void touch(volatile long *data) { data[100]++; }"""
    body = """
        volatile long *data = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
        twz_printf("</pre>%s", argv[1]);
        twz_region_begin(argv[1]);
        touch(data);
        twz_region_end(argv[1]);
        twz_row_timed(argv[1], argv[1], "v", "ns", argv[1], 0, 1);
        return 0;"""
    program(folder, body, before)
    grid = f'"nvm.read_latency" = ["900ns", "100ns", "2us"]\nargs = [[{json.dumps(LABEL)}]]'
    points = "".join(
        f"[[points]]\nlabel = {json.dumps(name)}\n'cpu.width' = {width}\n"
        for name, width in ((LABEL, 1), ("wide", 4))
    )
    head = 'workload = "program.c"\nprofile = true\nbaseline = { label = "wide" }'
    (folder / "spec.toml").write_text(f"{head}\n[grid]\n{grid}\n{points}")
    twzsim("sweep", folder / "spec.toml", *QUICK, "--out", folder / "out")
    files = twzsim("report", folder / "out", "--format", "all")["files"]
    return {Path(file).suffix: Path(file) for file in files}


def test_every_format_keeps_labels_as_text(reported):
    for path in (reported[".csv"], reported[".csv"].with_name("summary.csv")):
        with path.open(newline="") as file:
            assert {line["row"] for line in csv.DictReader(file)} == {"", f"'{LABEL}"}
    latex = reported[".tex"].read_text()
    assert r"\$\textbackslash{}input\{x\}\%\_\&\textbar{}" in latex
    assert r"\input" not in latex
    assert not re.search(r"(?<!\\)<", reported[".md"].read_text())
    for path in reported[".svg"].parent.glob("*.svg"):
        assert not [
            each for each in ElementTree.parse(path).iter() if re.search("script|img", each.tag)
        ]
    assert reported[".pdf"].read_bytes().startswith(b"%PDF")
    run = next(reported[".csv"].parent.glob("points/*"))
    assert json.loads((run / "profile.speedscope.json").read_text())["profiles"][0]["name"] == LABEL
    assert LABEL in {
        each["name"] for each in json.loads((run / "timeline.json").read_text())["traceEvents"]
    }
    assert LABEL in text("compare", run, run)


@pytest.fixture
def page(reported):
    """It fails if the report asks for anything, or a script of a user's runs."""
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if path is None:
        pytest.skip("no browser: put chromium on PATH, or set CHROMIUM")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=path).new_page(offline=True)
        events = []
        opened.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            opened.on(kind, lambda event: events.append(repr(event)))
        opened.goto(reported[".html"].as_uri())
        yield opened
        assert [each for each in events if not str(each).startswith("data:")] == [opened.url]
        assert opened.title() == "twzsim sweep spec"


def test_the_page_opens_with_findings_and_figures(page):
    finding = page.locator("#findings li").first
    assert LABEL in finding.inner_text()
    assert re.search("goes from .* at label=wide.* grows most is retiring", finding.inner_text())
    images = page.locator("img").all()
    assert [image.evaluate("image => image.naturalWidth > 100") for image in images] == [True] * 2
    tops = [each.bounding_box()["y"] for each in (finding, images[0], page.locator("table").first)]
    assert tops == sorted(tops)
    for shown in (f"</pre>{LABEL}", "l1d.miss_rate", "ring0", "unicorn", "estimates"):
        assert shown in page.locator("body").text_content()


def test_a_reader_filters_and_sorts_the_points(page):
    table = page.locator("section", has=page.get_by_role("heading", name="Regions"))

    def column(name):
        place = table.locator("th").all_text_contents().index(name) + 1
        return table.locator(f"tbody tr:visible td:nth-child({place})").all_text_contents()

    page.select_option("select[name=label]", label=LABEL)
    assert column("nvm.read_latency") == ["900ns", "100ns", "2us"]
    assert page.locator(".region:visible").count() == 3
    table.get_by_role("button", name="nvm.read_latency").click()
    assert column("nvm.read_latency") == ["100ns", "900ns", "2us"]
    page.select_option("select[name=label]", label="any")
    table.get_by_role("button", name="cycles").dblclick()
    cycles = list(map(int, column("cycles")))
    assert (cycles, len(cycles)) == (sorted(cycles, reverse=True), 6)
    page.get_by_label("Containing").fill("2US")
    assert column("nvm.read_latency") == ["2us"] * 2


def test_a_reader_zooms_into_the_flame_graph(page):
    region = page.locator(".region").first
    region.locator("summary").click()
    graph = region.locator(".flames")
    assert graph.get_by_text("<img src=x onerror=alert(1)>").count() == 1
    boxes = graph.locator("button.kernel").all()
    box = next(each for each in boxes if 0.1 < float(each.get_attribute("data-width")) < 0.6)
    box.click()
    assert box.bounding_box()["width"] == pytest.approx(graph.bounding_box()["width"], abs=1)
    graph.get_by_text("all", exact=True).click()
    assert box.bounding_box()["width"] < 0.6 * graph.bounding_box()["width"]


@takes_minutes
def test_reproduce_all_gives_one_report(tmp_path):
    document = twzsim("reproduce", "all", *QUICK, cwd=tmp_path)
    page = (tmp_path / document["report"]).read_text()
    for table in {row["table"] for row in document["rows"] if row["published"]}:
        assert f"<li>{table}: " in page
        assert f'<img alt="{table}"' in page


def test_reports_of_other_commands(tmp_path):
    twzsim("reproduce", "calls", *QUICK, "--out", tmp_path / "tables")
    twzsim("crash", "journal", "--cuts", 3, "--out", tmp_path / "crash")
    twzsim(
        "probe",
        "--op",
        "read",
        "--pattern",
        "seq",
        "--size",
        64,
        *QUICK,
        "--out",
        tmp_path / "probe",
    )
    for name, expected in (
        ("tables", "published"),
        ("crash", "0 of 3 power cuts"),
        ("probe", "GiB/s"),
    ):
        (page,) = twzsim("report", tmp_path / name)["files"]
        assert expected in Path(page).read_text()


def test_a_folder_of_format_1_opens_and_a_later_one_is_refused(tmp_path):
    with tarfile.open(TESTS / "formats/sweep-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    frame = api.load(tmp_path)
    assert list(frame[frame["row"] == "hop"]["fot.policy"]) == ["lru", "mru"] * 3
    assert len(api.report(tmp_path, ["html", "md"])) == 2
    (tmp_path / "twzsim-folder.json").write_text('{"format": 2, "kind": "sweep"}')
    assert "later twzsim" in refusal("report", tmp_path)
    assert "not a twzsim result folder" in refusal("report", tmp_path / "points")


def test_the_api_gives_what_the_command_does(tmp_path):
    quick = api.Options(engine="quick", set={"cpu.clock": "2GHz"})
    (walk,) = twzsim("run", "hello", *QUICK, "--set", "cpu.clock=2GHz")["regions"]
    frame = api.run("hello", options=quick)
    assert (frame["cycles"][0], frame["l1d.misses"][0]) == (
        walk["cycles"],
        walk["counters"]["l1d.misses"],
    )
    assert "5050" in frame.attrs["console"]
    assert "jmpp_pret" in set(api.reproduce("calls", options=quick)["row"])
    assert "bandwidth" in set(api.probe(api.Traffic("read", "seq", 256), quick)["row"])
    assert api.crash("journal", 5).empty
    (tmp_path / "spec.toml").write_text('workload = "hello"\n[grid]\n"cpu.width" = [1, 4]')
    narrow, wide = api.sweep(
        tmp_path / "spec.toml", options=api.Options(engine="quick", out=tmp_path / "out")
    )["cycles"]
    assert narrow > wide
    with pytest.raises(InputError, match="did you mean"):
        api.run("hello", options=api.Options(set={"cpu.clok": "2GHz"}))
