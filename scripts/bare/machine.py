"""Run by gem5 as `machine.py CPU GUEST [PLUGIN_FOLDER]`: one core with two levels of cache.

Without the folder, nothing of twzsim's is loaded. With it, the core is extended.
"""

import sys
from typing import Any

import m5
import m5.objects as gem5

CPUS = {"o3": gem5.X86O3CPU, "timing": gem5.X86TimingSimpleCPU, "atomic": gem5.X86AtomicSimpleCPU}
STOCK_TLBS = {f"{tlb}.{key}": 64 for tlb in ("itlb", "dtlb") for key in ("entries", "ways")}


def cache(size: str, latency: int, above: Any, below: Any) -> Any:
    timing = {f"{step}_latency": latency for step in ("tag", "data", "response")}
    made = gem5.Cache(size=size, assoc=8, mshrs=16, tgts_per_mshr=20, **timing)
    made.cpu_side, made.mem_side = above, below.cpu_side_ports
    return made


kind, guest, *plugin = sys.argv[1:]
system = gem5.System(mem_mode=CPUS[kind].memory_mode(), mem_ranges=[gem5.AddrRange("64MiB")])
system.clk_domain = gem5.SrcClockDomain(clock="2GHz", voltage_domain=gem5.VoltageDomain())
system.workload = gem5.X86FsWorkload(object_file=guest)
system.l2_bus, system.bus = gem5.L2XBar(), gem5.SystemXBar()
system.system_port = system.bus.cpu_side_ports
system.dram = gem5.SimpleMemory(range=system.mem_ranges[0], port=system.bus.mem_side_ports)

cpu = system.cpu = CPUS[kind]()
if plugin:
    sys.path[:0] = plugin
    import twzsim_gem5

    twzsim_gem5.extend(cpu, {**STOCK_TLBS, "stlb.entries": 0})
    ports = [cpu.persist.mem_side, cpu.translation.port]
else:
    ports = [cpu.dcache_port, cpu.mmu.dtb.walker.port, cpu.mmu.itb.walker.port]
    cpu.createThreads()
system.l1 = [cache("32KiB", 2, port, system.l2_bus) for port in (cpu.icache_port, *ports)]
system.l2 = cache("1MiB", 10, system.l2_bus.mem_side_ports, system.bus)
cpu.createInterruptController()
cpu.interrupts[0].pio = cpu.interrupts[0].int_responder = system.bus.mem_side_ports
cpu.interrupts[0].int_requestor = system.bus.cpu_side_ports

root = gem5.Root(full_system=True, system=system)
m5.instantiate()
m5.simulate()
print(cpu.totalInsts(), m5.curTick())
