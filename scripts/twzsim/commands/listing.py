"""List the tables, workloads and machines."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.commands import display
from twzsim.guest import lookup
from twzsim.machine import presets
from twzsim.studies import catalogue


def add_arguments(_parser: ArgumentParser) -> None:
    pass


def execute(arguments: Namespace) -> dict[str, Any]:
    groups = {
        "tables": catalogue.titles(),
        "workloads": {name: each.manifest.description for name, each in lookup.workloads().items()},
        "machines": {name: presets.description(name) for name in presets.files()},
    }
    if not arguments.json:
        for title, entries in groups.items():
            display.table(title.capitalize(), ["name", "what it is"], entries.items())
    return groups
