"""List and check the objects in an NVM image, and copy them in, out and between images."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from twzsim.base import units
from twzsim.base.text import plain
from twzsim.commands import display, shared
from twzsim.machine import presets
from twzsim.store import images

_OBJECT = "An OBJECT is 32 hexadecimal digits, a /path, or a name as twz_obj_open takes."
_PFS = (
    " /pfs has {files:,} files and {directories:,} directories in {blocks_used:,} blocks,"
    " and {unfinished:,} things for its next mount to finish."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = _OBJECT
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, purpose: str, image: str = "IMAGE") -> ArgumentParser:
        added = actions.add_parser(
            name, help=purpose, description=purpose, epilog=_OBJECT, allow_abbrev=False
        )
        added.set_defaults(action=name)
        added.add_argument("image", type=Path, metavar=image)
        added.add_argument("--json", action="store_true", default=SUPPRESS, help="print JSON")
        if name not in ("list", "check", "forget"):
            added.add_argument("--replace", action="store_true", help="overwrite what exists")
        return added

    action("list", "show objects and their FOTs").add_argument(
        "objects", nargs="*", metavar="OBJECT"
    )
    action("check", "check the allocators against what the objects use, and /pfs")
    action("forget", "drop the whole-system checkpoint, and keep the persistent objects")
    out = action("export", "write an object's bytes to a sparse file")
    out.add_argument("object", metavar="OBJECT")
    out.add_argument("file", type=Path, metavar="FILE")
    out.add_argument("--size", type=shared.quantity("size"), metavar="BYTES", help="only the first")
    into = action("import", "make an object of a file's bytes, and the image if there is none")
    into.add_argument("file", type=Path, metavar="FILE")
    into.add_argument("object", nargs="?", metavar="OBJECT", help="default: a new ID")
    copy = action("copy", "copy objects to another image, with their IDs and FOTs", "SOURCE")
    copy.add_argument("target", type=Path, metavar="TARGET")
    copy.add_argument("objects", nargs="+", metavar="OBJECT")
    copy.add_argument("--reachable", action="store_true", help="also all that their FOTs lead to")


def _target(entry: dict[str, Any]) -> str:
    named = f"{entry['name']} (resolver {entry['resolver']})"
    return str(entry["target"] or named) + (", absent" if entry["present"] is False else "")


def _show(objects: list[dict[str, Any]]) -> None:
    display.table(
        "Objects",
        ["ID", "rights", ">pages", ">FOT entries", "flags", "paths"],
        (
            [
                *(each["id"], each["rights"], each["pages"], len(each["fot"])),
                *(" ".join(each["flags"]), " ".join(each["paths"])),
            ]
            for each in objects
        ),
    )
    for each in objects:
        if each["fot"]:
            display.line(f"FOT of {each['id']}")
        for entry in each["fot"]:
            display.line(plain(f"{entry['index']:7}  {entry['rights']}  {_target(entry)}"))


def execute(arguments: Namespace) -> dict[str, Any]:
    image = arguments.image
    match arguments.action:
        case "list":
            document = images.listing(image, arguments.objects)
            if not arguments.json:
                _show(document["objects"])
            return document
        case "check":
            document = images.verify(image)
            size = units.show("size", document["size"])
            said = f"{image} is sound: {document['object_count']} objects in {size}."
            if document["pfs"]["directories"]:
                said += _PFS.format(**document["pfs"])
            if document["checkpoint"]:
                said += f" It holds checkpoint {document['checkpoint']} of an unfinished run."
        case "forget":
            document = images.forget(image)
            said = f"Dropped checkpoint {document['forgotten']}. The next boot frees its memory."
        case "export":
            document = images.export(
                image, arguments.object, arguments.file, arguments.size, arguments.replace
            )
            said = f"Wrote {document['bytes']:,} bytes of {document['id']} to {arguments.file}."
        case "import":
            default_size = presets.machine().number("nvm.size")
            document = images.import_file(
                image, arguments.file, arguments.object, arguments.replace, default_size
            )
            said = f"Stored {document['bytes']:,} bytes as {document['id']}."
        case _:
            document = images.copy(
                image, arguments.target, arguments.objects, arguments.reachable, arguments.replace
            )
            said = f"Copied {len(document['copied'])} objects."
            if absent := len(document["absent_targets"]):
                said += f" They point to {absent} that {arguments.target} lacks; see --reachable."
    if not arguments.json:
        display.line(said)
    return document
