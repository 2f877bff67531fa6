"""Fills each `<!-- table NAME -->` ... `<!-- end -->` in the docs."""

import re
from pathlib import Path

from results.tables import TABLES
from twzsim.base.paths import ROOT

PAGES = (ROOT / "README.md", ROOT / "docs/results.md")
PLACE = re.compile(r"(<!-- table (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: Path) -> str:
    return PLACE.sub(lambda found: found[1] + TABLES[found[2]]() + found[3], page.read_text())
