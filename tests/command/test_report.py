"""Reports and the Python API."""

import csv
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from urllib.parse import unquote

import pytest

from support import QUICK, TESTS, program, refusal, twzsim
from twzsim import api
from twzsim.errors import InputError

LABEL = (
    "=1+1 <img src=x onerror=document.title='run'><script>document.title='run'</script>"
    " $\\input{x}%_&|é"
)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    body = """
        volatile long *data = twz_obj_new(TWZ_RW);
        twz_printf("</pre>%s", argv[1]);
        twz_region_begin(argv[1]);
        data[100]++;
        twz_region_end(argv[1]);
        twz_row_timed(argv[1], argv[1], "v", "ns", argv[1], 0, 1);
        return 0;"""
    program(folder, body)
    grid = f'"nvm.read_latency" = ["100ns", "900ns"]\nargs = [[{json.dumps(LABEL)}]]'
    (folder / "spec.toml").write_text(f'workload = "program.c"\n[grid]\n{grid}')
    twzsim("sweep", folder / "spec.toml", *QUICK, "--out", folder / "out")
    files = twzsim("report", folder / "out", "--format", "all")["files"]
    return {Path(file).suffix: Path(file) for file in files}


def test_every_format_keeps_labels_as_text(reported):
    with reported[".csv"].open(newline="") as file:
        assert {line["row"] for line in csv.DictReader(file)} == {"", f"'{LABEL}"}
    latex = reported[".tex"].read_text()
    assert r"\$\textbackslash{}input\{x\}\%\_\&\textbar{}" in latex
    assert r"\input" not in latex
    assert not re.search(r"(?<!\\)<", reported[".md"].read_text())
    assert "<script" not in reported[".svg"].read_text()
    assert reported[".pdf"].read_bytes().startswith(b"%PDF")


def test_the_page_in_a_browser(reported, tmp_path):
    browser = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if browser is None:
        pytest.skip("no browser: put chromium on PATH, or set CHROMIUM")
    # The page runs no script, so a frame around it does the looking.
    shutil.copy(reported[".html"], tmp_path / "report.html")
    (tmp_path / "frame.html").write_text("""<iframe src="report.html" onload="
        const page = this.contentDocument;
        document.body.textContent = encodeURIComponent(JSON.stringify({
            title: page.title, text: page.body.textContent, scripts: page.scripts.length,
            widths: [...page.images].map(image => image.naturalWidth),
            fetched: this.contentWindow.performance.getEntriesByType('resource').length}))"
        ></iframe>""")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/profile",
    ]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = subprocess.run(
        [*command, (tmp_path / "frame.html").as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout
    page = json.loads(unquote(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert page["title"] == "twzsim sweep spec"
    assert (page["scripts"], page["fetched"]) == (0, 0)
    assert len(page["widths"]) == 1
    assert page["widths"][0] > 100
    for shown in (
        f"</pre>{LABEL}",
        "Where the cycles went",
        "NVM reads",
        "TLB misses",
        "unicorn",
        "estimates",
    ):
        assert shown in page["text"]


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
