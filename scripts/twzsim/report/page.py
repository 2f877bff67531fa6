"""The HTML report: one file, with no script and nothing to fetch."""

import base64
from pathlib import Path

import jinja2

from twzsim.report import figures, formats
from twzsim.sweep.study import Record, Study

MAX_TABLE_ROWS = 2000
MAX_BREAKDOWNS = 300


def _provenance(study: Study) -> list[Record]:
    facts: dict[str, dict[str, None]] = {}
    for result in (point.result for point in study.points if point.result):
        runs = result.provenance.get("runs", [])
        pairs = [(key, value) for key, value in result.provenance.items() if key != "runs"]
        pairs += [(f"guest {run['program']}", run["guest"]) for run in runs]
        for key, value in [("engine", result.engine), *pairs, *result.params.items()]:
            facts.setdefault(key, {})[str(value)] = None
    return [{"what": key, "value": ", ".join(values)} for key, values in facts.items()]


def as_html(study: Study) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["cell"] = formats.cell_text
    regions = [(point, region) for point in study.points for region in point.regions()]
    return environment.from_string(Path(__file__).with_name("page.html").read_text()).render(
        study=study,
        sections=formats.sections(study),
        figures=[
            (title, base64.b64encode(figures.render(drawing, "svg")).decode())
            for title, drawing in figures.figures(study)
        ],
        regions=regions[:MAX_BREAKDOWNS],
        regions_left_out=len(regions[MAX_BREAKDOWNS:]),
        consoles=[p for p in study.points if p.result and p.result.console][:MAX_BREAKDOWNS],
        provenance=_provenance(study),
        max_rows=MAX_TABLE_ROWS,
    )
