"""Each command has add_arguments and execute, which returns its JSON document."""

from twzsim.commands import (
    cache,
    cc,
    crash,
    doctor,
    image,
    listing,
    params,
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
    "probe": probe,
    "report": report,
    "validate": validate,
    "image": image,
    "list": listing,
    "params": params,
    "doctor": doctor,
    "cache": cache,
}
