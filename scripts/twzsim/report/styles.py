"""How figures look. Series differ in shape or hatching too, so that grey print loses nothing."""

import textwrap
from typing import Any, NamedTuple

from twzsim.report.formats import cell_text

_MAX_LABEL = 70
FONT_SIZE = 7
CHARACTER = 0.062  # inches, at that size

# A label is never mathematics, and the same study gives the same bytes.
PLAIN: Any = {"text.parse_math": False, "svg.hashsalt": "twzsim", "pdf.fonttype": 42}
PAPER: Any = PLAIN | {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "figure.titlesize": FONT_SIZE + 1,
    "figure.labelsize": FONT_SIZE,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "0.88",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.4,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: Any
    hatch: str


# Okabe and Ito's colours for colour-blind readers, with dark and light ones in turn
SERIES = (
    Style("#0072B2", "o", "-", ""),
    Style("#E69F00", "s", "--", "////"),
    Style("#009E73", "^", "-.", "...."),
    Style("#CC79A7", "D", ":", "\\\\\\\\"),
    Style("#D55E00", "v", (0, (5, 1)), "xxxx"),
    Style("#56B4E9", "P", (0, (3, 1, 1, 1, 1, 1)), "----"),
    Style("#555555", "X", (0, (1, 2)), "||||"),
    Style("#F0E442", "*", (0, (6, 3)), "oo"),
)

# From the same, and Paul Tol's. A cause looks alike in every figure, and in the page.
CAUSES = {
    cause: Style(
        colour, SERIES[number % len(SERIES)].marker, SERIES[number % len(SERIES)].dashes, hatch
    )
    for number, (cause, colour, hatch) in enumerate(
        [
            ("retiring", "#009E73", ""),
            ("front_end", "#F0E442", "////"),
            ("mispredictions", "#CC79A7", "...."),
            ("dependences", "#BBCC33", "----"),
            ("l1", "#CCEEFF", ""),
            ("l2", "#99DDFF", "\\\\\\\\"),
            ("l3", "#56B4E9", "xxxx"),
            ("other_cores", "#44AA99", "++++"),
            ("dram", "#0072B2", "////"),
            ("nvm", "#332288", ""),
            ("tlb_walks", "#E69F00", "||||"),
            ("fot_misses", "#D55E00", "\\\\\\\\"),
            ("flushes_and_fences", "#FFAABB", "xxxx"),
            ("ring_changes", "#882255", "...."),
            ("idle", "#DDDDDD", "...."),
            ("other", "#FFFFFF", ""),
        ]
    )
}


def label(text: object, width: float | None = None) -> str:
    """`width` is in inches."""
    short = cell_text(text)
    short = (
        short if len(short) <= _MAX_LABEL else short[: _MAX_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"
    )
    return short if width is None else textwrap.fill(short, max(8, int(width / CHARACTER)))


def engine_label(names: list[str]) -> str:
    return ", ".join("quick engine (estimates)" if name == "quick" else name for name in names)
