"""Build the gem5 plug-in, and print the folder that a gem5 script needs on its PYTHONPATH."""

from argparse import ArgumentParser, Namespace
from typing import Any

from twzsim.build import products
from twzsim.commands import shared
from twzsim.run import engines


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_gem5(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    gem5 = engines.prepare(engines.choose("gem5", binary=arguments.gem5)).choice.gem5
    assert gem5
    folder = str(products.plugin_folder(gem5))
    if not arguments.json:
        print(folder)
    return {"folder": folder}
