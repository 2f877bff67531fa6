"""Run by gem5 for gem5-ext/compat/self_check.c, which leaves its digests in the file `answer`."""

import launch  # isort: split

import board
import m5
import m5.objects as gem5

_MOST_TICKS = 10**10  # many times what it takes

root = gem5.Root(full_system=True, system=board.make_system("o3", launch.SETTINGS))
m5.instantiate()
m5.simulate(_MOST_TICKS)
