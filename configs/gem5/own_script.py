"""An example: twzsim's parts in a gem5 script of your own.

    twzsim run hello --engine gem5 --out hello-run
    gem5.opt configs/gem5/own_script.py hello-run/settings.json

It takes only the plug-in's folder and the guest's files from that earlier run.
"""

import json
import sys
from pathlib import Path

import m5
import m5.objects as gem5

earlier = json.loads(Path(sys.argv[1]).read_text())
sys.path.insert(0, earlier["host.plugin"])

import twzsim_gem5  # noqa: E402

system = gem5.System(mem_mode="timing")
system.clk_domain = gem5.SrcClockDomain(clock="3GHz", voltage_domain=gem5.VoltageDomain())
system.bus = gem5.SystemXBar()
system.system_port = system.bus.cpu_side_ports

cpu = system.cpu = gem5.X86O3CPU()
twzsim_gem5.extend(cpu)
cpu.isa[0].fot_entries = 16
cpu.isa[0].fot_policy = "fifo"

timing = {"tag_latency": 2, "data_latency": 2, "response_latency": 2}
system.caches = [
    gem5.Cache(size="32KiB", assoc=8, mshrs=8, tgts_per_mshr=16, **timing) for _ in range(3)
]
for port, cache in zip(
    (cpu.icache_port, cpu.persist.mem_side, cpu.translation.port), system.caches
):
    cache.cpu_side = port
    cache.mem_side = system.bus.cpu_side_ports

cpu.createInterruptController()
cpu.interrupts[0].pio = cpu.interrupts[0].int_responder = system.bus.mem_side_ports
cpu.interrupts[0].int_requestor = system.bus.cpu_side_ports

system.mem_ranges = [gem5.AddrRange(0, size=earlier["dram.size"])]
system.dram = gem5.MemCtrl(dram=gem5.DDR4_2400_8x8(range=system.mem_ranges[0]))
system.dram.port = system.bus.mem_side_ports
system.nvm = twzsim_gem5.TwzNvm(
    range=gem5.AddrRange(earlier["host.nvm_base"], size=earlier["nvm.size"]),
    image=earlier["host.nvm_image"],
    nvm_read_latency="200ns",
)
system.nvm.port = system.bus.mem_side_ports
cpu.persist.nvm = system.nvm

system.workload = twzsim_gem5.compat.workload(
    object_file=earlier["host.kernel"],
    extras=[earlier["host.boot_image"]],
    extras_addrs=[earlier["host.boot_address"]],
)
root = gem5.Root(full_system=True, system=system)
m5.instantiate()
print(m5.simulate().getCause())
print(Path(m5.options.outdir, "console").read_text())
