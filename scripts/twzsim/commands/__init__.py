"""Each command has add_arguments and execute, which returns its JSON document."""

from twzsim.commands import (
    audit,
    cache,
    cc,
    crash,
    doctor,
    image,
    listing,
    params,
    plugin,
    probe,
    report,
    reproduce,
    run,
    shell,
    sweep,
    validate,
)

COMMANDS = {
    "reproduce": reproduce,
    "run": run,
    "cc": cc,
    "shell": shell,
    "sweep": sweep,
    "crash": crash,
    "audit": audit,
    "probe": probe,
    "report": report,
    "validate": validate,
    "image": image,
    "list": listing,
    "params": params,
    "doctor": doctor,
    "plugin": plugin,
    "cache": cache,
}
