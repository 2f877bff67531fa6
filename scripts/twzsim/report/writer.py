"""Writes a result folder's report files."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from twzsim.base.files import digest, write_atomically, write_json
from twzsim.errors import InputError, unknown
from twzsim.report import figures, formats, page
from twzsim.sweep import study
from twzsim.sweep.figure_specs import slug
from twzsim.sweep.results_csv import as_csv
from twzsim.sweep.study import Study

_TEXTS = {
    "csv": lambda found: as_csv(found.records(with_counters=True)),
    "md": formats.as_markdown,
    "tex": formats.as_latex,
}
FORMATS = ("html", *_TEXTS, *figures.KINDS)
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


def write(found: Study, kinds: Sequence[str], out: Path) -> list[Path]:
    """Raises InputError for a figure that the results cannot give, once all else is written."""
    out.mkdir(parents=True, exist_ok=True)
    subject = sha256(ascii(found).encode()).hexdigest()[:16]
    kept = _still_valid(out, subject)
    drawn = [kind for kind in figures.KINDS if kind in kinds or (kind == "svg" and "html" in kinds)]
    gallery = figures.gallery(found, drawn) if drawn else figures.Gallery()
    files: dict[str, str | bytes] = {}
    for kind in kinds:
        if kind == "html":
            files["report.html"] = page.as_html(found, gallery)
        elif kind in _TEXTS:
            files[f"report.{kind}"] = _TEXTS[kind](found)
        for number, picture in enumerate(gallery.pictures if kind in figures.KINDS else (), 1):
            files[f"figure-{number:02}-{slug(picture.name)}.{kind}"] = picture.files[kind]
    for name, content in files.items():
        write_atomically(out / name, content)
    digests = {name: digest(out / name) for name in files}
    write_json(out / _WRITTEN, {"subject": subject, "files": kept | digests})
    if gallery.problems:
        raise InputError(
            f"{gallery.problems[0]}\nThe results and the other figures are in {out}. Mend the"
            " sweep's file and run it again, which reuses every point."
        )
    return [out / name for name in files]


def write_folder(folder: Path, kinds: Sequence[str], out: Path | None = None) -> list[Path]:
    kinds = FORMATS if "all" in kinds else [_ALSO.get(kind, kind) for kind in kinds]
    for kind in kinds:
        if kind not in FORMATS:
            raise unknown("format", kind, (*FORMATS, "all"))
    return write(study.load(folder), list(dict.fromkeys(kinds)), out or folder)


def write_described(sweep: Path) -> list[Path]:
    """What a sweep with [[figures]] ends with"""
    return write_folder(sweep, ["html", *figures.KINDS])
