"""Writes the tables in the docs from the result files in docs/results/."""

import argparse

from results import files, pages


def main() -> None:
    parser = argparse.ArgumentParser(prog="run-results", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="first measure these entries of runs.toml again"
    )
    names = parser.parse_args().names
    if strange := set(names) - set(files.commands()):
        parser.error(f"there is no {min(strange)!r}; choose from {', '.join(files.commands())}")
    for name in names:
        files.measure(name)
    for page in pages.PAGES:
        page.write_text(pages.filled(page))


main()
