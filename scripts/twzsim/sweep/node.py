"""What a Slurm job runs: its point or window, of the pickled list in the file that it is given."""

import os
import pickle
import sys
from pathlib import Path

from twzsim.base import host_limits
from twzsim.build import cache
from twzsim.errors import TwzsimError


def main(batch: Path) -> None:
    try:
        with host_limits.explained(), cache.session():
            tasks = pickle.loads(batch.read_bytes())
            tasks[int(os.environ["SLURM_ARRAY_TASK_ID"]) if len(tasks) > 1 else 0].execute()
    except TwzsimError as error:
        sys.exit(f"twzsim: {error}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
