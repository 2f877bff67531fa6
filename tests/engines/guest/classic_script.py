"""Run by gem5: only the names that docs/gem5.md shows, with the guest of an earlier run."""

import json
import sys
from pathlib import Path

import m5
import m5.objects as gem5

earlier = json.loads(Path(sys.argv[1]).read_text())
sys.path.insert(0, earlier["host.plugin"])

import twzsim_gem5  # noqa: E402

system = gem5.System(mem_mode="timing", mem_ranges=[gem5.AddrRange(0, size=earlier["dram.size"])])
system.clk_domain = gem5.SrcClockDomain(clock="3GHz", voltage_domain=gem5.VoltageDomain())
bus = system.bus = gem5.SystemXBar()
system.system_port = bus.cpu_side_ports
cpu = system.cpu = gem5.X86TimingSimpleCPU()
twzsim_gem5.extend(cpu)
cpu.isa[0].fot_policy = "fifo"
for port in (cpu.icache_port, cpu.persist.mem_side, cpu.translation.port):
    bus.cpu_side_ports = port
cpu.createInterruptController()
cpu.interrupts[0].pio = cpu.interrupts[0].int_responder = bus.mem_side_ports
cpu.interrupts[0].int_requestor = bus.cpu_side_ports
system.dram = gem5.SimpleMemory(range=system.mem_ranges[0], port=bus.mem_side_ports)
system.nvm = cpu.persist.nvm = twzsim_gem5.TwzNvm(
    range=gem5.AddrRange(earlier["host.nvm_base"], size=earlier["nvm.size"]),
    image=earlier["host.nvm_image"],
    port=bus.mem_side_ports,
)
system.workload = twzsim_gem5.compat.workload(
    object_file=earlier["host.kernel"],
    extras=[earlier["host.boot_image"]],
    extras_addrs=[earlier["host.boot_address"]],
)
root = gem5.Root(full_system=True, system=system)
m5.instantiate()
m5.simulate()
