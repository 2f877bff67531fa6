"""Turn a result folder into an HTML page, tables and figures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from twzsim.commands import display


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="an earlier command's --out")
    parser.add_argument(
        "--format",
        default="html",
        help="any of html, csv, md, tex, svg, pdf and png, with commas, or all",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: the result folder")


def execute(arguments: Namespace) -> dict[str, Any]:
    from twzsim.report import writer  # noqa: PLC0415 - matplotlib is slow to import

    kinds = [kind.strip().lower() for kind in arguments.format.split(",")]
    files = list(map(str, writer.write_folder(arguments.folder, kinds, arguments.out)))
    if not arguments.json:
        display.line("\n".join(files))
    return {"files": files}
