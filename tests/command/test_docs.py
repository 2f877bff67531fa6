"""The manual: its tutorial runs, its tables are the result files', and its links lead somewhere."""

import re
import subprocess
import sys

import pandas as pd
import pytest

from results import files, pages, tables
from support import ENVIRONMENT, needs_gem5, takes_minutes, twzsim
from twzsim.base.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def follow_tutorial(folder, with_gem5):
    """A block that opens with a file's name is saved as that, and shell blocks are run."""
    launcher = folder / "twzsim"
    launcher.write_text(f'#!/bin/sh\nexec "{sys.executable}" -P -m twzsim "$@"\n')
    launcher.chmod(0o755)
    for language, body in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if language != "sh":
            (folder / re.match(r"(?:#|/\*) (\S+)", body)[1]).write_text(body)
        elif with_gem5 or "gem5" not in body:
            command = ["sh", "-ec", body]
            subprocess.run(
                command, cwd=folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL, check=True
            )


def assert_the_tutorials_answer(results):
    rows = pd.read_csv(results).query("row == 'hop'")
    hop = rows.set_index(["arg.objects", "fot.entries"])["value"]
    fitting = [value for (objects, entries), value in hop.items() if objects <= entries]
    others = [value for (objects, entries), value in hop.items() if objects > entries]
    assert max(fitting) < 1.2 * min(fitting)
    assert min(others) > 3 * max(fitting)


def test_the_tutorial(tmp_path):
    follow_tutorial(tmp_path, with_gem5=False)
    assert_the_tutorials_answer(tmp_path / "ring-quick/results.csv")
    assert any(pdf.read_bytes().startswith(b"%PDF") for pdf in tmp_path.glob("ring-quick/**/*.pdf"))


@needs_gem5
@takes_minutes
def test_the_tutorial_on_gem5(tmp_path):
    follow_tutorial(tmp_path, with_gem5=True)
    assert_the_tutorials_answer(tmp_path / "ring-gem5/results.csv")


def test_the_tables_are_those_of_the_result_files():
    for page in pages.PAGES:
        assert page.read_text() == pages.filled(page), "run ./run-results"
    placed = [found[2] for page in pages.PAGES for found in pages.PLACE.finditer(page.read_text())]
    assert sorted(placed) == sorted(tables.TABLES)
    assert {name: files.load(name)["command"] for name in files.commands()} == files.commands()


def test_a_result_file_is_what_its_command_gives_today(tmp_path):
    command = files.commands()["storage"].split()
    assert twzsim(*command, cwd=tmp_path)["rows"] == files.load("storage")["rows"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)
    tops = "isa|models|gem5-ext|quick-engine|guest-\\w+|workloads|tests|scripts|configs"
    named = re.findall(rf"(?<![\w/-])(?:{tops})/[\w/.-]*[\w/]", text)
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
