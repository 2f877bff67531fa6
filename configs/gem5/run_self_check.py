"""Run by gem5 for gem5-ext/compat/self_check.c, which leaves its digests in its console."""

import launch  # isort: split

import board
import m5

_MOST_TICKS = 10**10  # many times what it takes

board.make(launch.SETTINGS | {"host.cpu": "o3"})
m5.instantiate()
m5.simulate(_MOST_TICKS)
