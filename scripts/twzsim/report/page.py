"""The HTML report: one file, with nothing to fetch."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2

from twzsim.report import findings, flames, formats, styles
from twzsim.report.charts import position
from twzsim.report.figures import Gallery
from twzsim.run import measures
from twzsim.run.results import Region
from twzsim.studies import catalogue
from twzsim.sweep.study import Point, Record, Study

MAX_TABLE_ROWS = 10_000
MAX_BREAKDOWNS = 300
_FUNCTIONS_SHOWN = 40
_FOLDER = Path(__file__).parent


def _provenance(study: Study) -> list[Record]:
    facts: dict[str, dict[str, None]] = {}
    for result in (point.result for point in study.points if point.result):
        runs = result.provenance.get("runs", [])
        pairs = [(key, value) for key, value in result.provenance.items() if key != "runs"]
        pairs += [(f"guest {run['program']}", run["guest"]) for run in runs]
        for key, value in [("engine", result.engine), *pairs, *result.params.items()]:
            facts.setdefault(key, {})[str(value)] = None
    return [{"what": key, "value": ", ".join(values)} for key, values in facts.items()]


def _counters(region: Region) -> list[Record]:
    """A column for the region, for each ring and for each core"""
    found = measures.of(region)
    owners = [f"ring{ring}" for ring in region.rings]
    owners += [f"core{n}" for n in range(len(region.cores))] * (len(region.cores) > 1)
    return [
        {"counter": name, "all": count} | {owner: found.get(f"{owner}.{name}") for owner in owners}
        for name, count in found.items()
        if count and name.partition(".")[0] not in (*owners, measures.STACK)
    ]


def _breakdown(point: Point, region: Region) -> dict[str, Any]:
    assert point.result
    own, paths = (
        [each for each in entries or () if each["region"] == region.name]
        for entries in (point.result.profile, point.result.call_paths)
    )
    lines = [line | {"function": each["function"]} for each in own for line in each["lines"]]
    return {
        "point": point,
        "region": region,
        "causes": measures.leading_causes(region.stack, 0),
        "counters": _counters(region),
        "flames": flames.boxes(paths),
        "functions": [
            {key: cell for key, cell in each.items() if key not in ("region", "lines")}
            for each in own[:_FUNCTIONS_SHOWN]
        ],
        "lines": sorted(lines, key=lambda line: -line["cycles"])[:_FUNCTIONS_SHOWN],
    }


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def as_html(study: Study, gallery: Gallery) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["cell"] = formats.cell_text
    keys = study.points[0].coordinates
    environment.filters["swept"] = lambda line: json.dumps(
        {key: str(line[key]) for key in keys if line.get(key) is not None}
    )
    environment.globals["position"] = lambda key, cell: (
        None if cell is None else position(key, cell)
    )
    regions = [(point, region) for point in study.points for region in point.regions()]
    pictures = [(each.name, _base64(each.files["svg"]), each.table) for each in gallery.pictures]
    pictures += [
        (name, _base64(svg.encode()), name) for name, svg in study.plots.items() if name != "nvm"
    ]
    script = (_FOLDER / "page.js").read_text()
    return environment.from_string((_FOLDER / "page.html").read_text()).render(
        study=study,
        findings=findings.of(study),
        notes=[*gallery.problems, *study.notes()],
        sections=formats.sections(study),
        titles=catalogue.titles() if study.title == "reproduce" else {},
        pictures=pictures,
        choices={
            key: list(dict.fromkeys(point.coordinates[key] for point in study.points))
            for key in study.points[0].coordinates
        },
        breakdowns=[_breakdown(*each) for each in regions[:MAX_BREAKDOWNS]],
        regions_left_out=len(regions[MAX_BREAKDOWNS:]),
        causes=styles.CAUSES,
        consoles=[p for p in study.points if p.result and p.result.console][:MAX_BREAKDOWNS],
        provenance=_provenance(study),
        max_rows=MAX_TABLE_ROWS,
        style=(_FOLDER / "page.css").read_text(),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
