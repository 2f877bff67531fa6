"""The command's entry. Under a tight `ulimit -v`, even importing the rest can fail."""

import json
import sys

from twzsim.base import host_limits
from twzsim.errors import HostError


def main() -> int:
    try:
        with host_limits.explained():
            from twzsim.commands import cli  # noqa: PLC0415
    except HostError as error:
        if "--json" in sys.argv:
            print(json.dumps({"schema": 1, "status": "error", "error": str(error)}))
        print(f"twzsim: {error}", file=sys.stderr)
        return error.exit_status
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
