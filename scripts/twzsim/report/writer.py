"""Writes a result folder's report files."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from twzsim.base.files import digest, digest_of, write_atomically, write_json
from twzsim.base.host_limits import writing
from twzsim.errors import unknown
from twzsim.report import figures, formats, page
from twzsim.sweep import study
from twzsim.sweep.results_csv import as_csv

_TEXTS = {
    "html": ("report.html", page.as_html),
    "csv": ("report.csv", lambda found: as_csv(found.records())),
    "md": ("report.md", formats.as_markdown),
    "tex": ("report.tex", formats.as_latex),
}
FORMATS = (*_TEXTS, "svg", "pdf")
_ALSO = {"markdown": "md", "latex": "tex"}
_WRITTEN = ".twzsim-report.json"  # which result the folder's reports are of, and their digests


def _still_valid(out: Path, subject: str) -> dict[str, str]:
    """Removes the reports of another result, except any that the user has edited."""
    if not (out / _WRITTEN).exists():
        return {}
    earlier = json.loads((out / _WRITTEN).read_text())
    if earlier["subject"] == subject:
        return dict(earlier["files"])
    for path in out.iterdir():
        if path.name in earlier["files"] and digest(path) == earlier["files"][path.name]:
            path.unlink()
    return {}


def write(folder: Path, kinds: Sequence[str], out: Path | None = None) -> list[Path]:
    kinds = FORMATS if "all" in kinds else [_ALSO.get(kind, kind) for kind in kinds]
    for kind in kinds:
        if kind not in FORMATS:
            raise unknown("format", kind, (*FORMATS, "all"))
    found = study.load(folder)
    out = out or folder
    out.mkdir(parents=True, exist_ok=True)
    subject = digest_of(asdict(found))
    kept, written = _still_valid(out, subject), []
    for kind in dict.fromkeys(kinds):
        if kind in _TEXTS:
            name, make = _TEXTS[kind]
            written.append(out / name)
            write_atomically(written[-1], make(found))
            continue
        for number, (title, drawing) in enumerate(figures.figures(found), 1):
            slug = re.sub(r"[^A-Za-z0-9]+", "-", title)[:60].strip("-")
            written.append(out / f"figure-{number:02}-{slug}.{kind}")
            with writing(out):
                written[-1].write_bytes(figures.render(drawing, kind))
    files = kept | {path.name: digest(path) for path in written}
    write_json(out / _WRITTEN, {"subject": subject, "files": files})
    return written
