"""twzsim's cores and NVM, with a prefetcher, a replacement policy and DRAM of gem5's own."""

import sys

from gem5.components.memory import DualChannelDDR4_2400
from gem5.simulate.simulator import Simulator
from m5.objects import BRRIPRP, StridePrefetcher
from twzsim_gem5.stdlib import Board, CacheHierarchy, Machine, prepare

PARAMETERS = {"degree": 4}


def build(machine: Machine) -> Board:
    caches = CacheHierarchy(machine)
    for l2 in caches.l2:
        l2.prefetcher = StridePrefetcher(degree=machine["board.degree"])
        l2.replacement_policy = BRRIPRP()
    memory = DualChannelDDR4_2400(size=machine.size("dram.size"))
    return Board(machine, memory=memory, cache_hierarchy=caches)


if __name__ == "__m5_main__":
    Simulator(build(prepare(*sys.argv[1:]))).run()
