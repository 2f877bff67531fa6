"""Run by gem5 for `twzsim probe`: the traffic generator on our NVM, or on gem5's own."""

import launch  # isort: split

import os

import m5
import m5.objects as gem5
from twzsim_gem5 import TwzNvm, TwzProbe, parameters_of, wiring
from twzsim_gem5.native import Mark, Supervisor, moment_of_parts

values = launch.SETTINGS
system = gem5.System(
    clk_domain=wiring.clock_domain(values), mem_mode="timing", mmap_using_noreserve=True
)
system.probe = TwzProbe(**parameters_of(TwzProbe, values))
parts = [system.probe]
if values["host.stock_nvm"]:
    size = 1 << (values["traffic.region"] - 1).bit_length() + 1
    system.probe.stride = size = max(size, 1 << 30)
    system.controllers = [
        gem5.MemCtrl(dram=gem5.NVM_2400_1x64(range=gem5.AddrRange(n * size, size=size), null=True))
        for n in range(values["nvm.dimms"])
    ]
    for controller in system.controllers:
        system.probe.port = controller.port
else:
    system.nvm = TwzNvm(
        range=gem5.AddrRange(0, size=values["nvm.size"]), **parameters_of(TwzNvm, values)
    )
    parts.append(system.nvm)
    for _ in range(values["nvm.dimms"]):
        system.probe.port = system.nvm.port

root = gem5.Root(full_system=False, system=system)
m5.instantiate()


def after_phase() -> object:
    cause = m5.simulate().getCause()
    if cause != "probe phase":
        m5.fatal(f"the probe stopped early: {cause}")
    return moment_of_parts([part.counters() for part in parts])


supervisor = Supervisor(os.fsencode(launch.FOLDER), values["run.timeout"], "")
supervisor.mark(Mark("begin", 0), after_phase())
supervisor.stop("exit", "", 0, after_phase())
