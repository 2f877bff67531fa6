"""The board that the command uses, unless it is given one."""

import m5.objects as gem5
from twzsim_gem5 import wiring
from twzsim_gem5.layout import Layout


def make(values: wiring.Values) -> Layout:
    cpus = wiring.make_cpus(values)
    system = gem5.System(clk_domain=wiring.clock_domain(values), mem_mode=cpus[0].memory_mode())
    wiring.load_guest(system, values)
    system.cpu = cpus
    system.dram = wiring.dram(values)
    memories = [system.dram.port]
    if values["nvm.size"]:
        system.nvm = wiring.nvm(values)
        memories.append(system.nvm.port)
    wiring.add_caches(system, values)
    system.system_port = system.memory_bus.cpu_side_ports
    wiring.connect_caches(system, values, cpus, memories)
    gem5.Root(full_system=True, system=system)
    return Layout(system, cpus)
