"""twzsim's machine as components of gem5's standard library. docs/boards.md shows their use."""

import sys
from collections.abc import Sequence
from typing import Any, Optional

from gem5.components.boards.abstract_system_board import AbstractSystemBoard
from gem5.components.cachehierarchies.classic.abstract_classic_cache_hierarchy import (
    AbstractClassicCacheHierarchy,
)
from gem5.components.memory.abstract_memory_system import AbstractMemorySystem
from gem5.components.processors.abstract_core import AbstractCore
from gem5.components.processors.base_cpu_core import BaseCPUCore
from gem5.components.processors.base_cpu_processor import BaseCPUProcessor
from gem5.isas import ISA

from . import compat, takeover, wiring
from .layout import Layout
from .monitor import Monitor
from .script import Machine, prepare

__all__ = ["Board", "CacheHierarchy", "Dram", "Machine", "Nvm", "Processor", "prepare"]

compat.require_standard_library()


class Core(BaseCPUCore):
    def __init__(self, cpu: Any) -> None:
        AbstractCore.__init__(self)  # BaseCPUCore would give it gem5's own ISA and decoder
        self._isa = ISA.X86
        self.core = cpu

    def connect_dcache(self, port: Any) -> None:
        self.core.persist.mem_side = port

    def connect_walker_ports(self, port1: Any, port2: Any) -> None:
        self.core.mmu.itb.walker.port = port1  # it stays idle, as both TLBs share our walker
        self.core.translation.port = port2


class Processor(BaseCPUProcessor):
    def __init__(self, machine: Machine) -> None:
        super().__init__([*map(Core, wiring.make_cpus(machine))])

    def get_cpus(self) -> list[Any]:
        """The SimObjects"""
        return [core.get_simobject() for core in self.get_cores()]


class CacheHierarchy(AbstractClassicCacheHierarchy):
    """`l1i`, `l1d`, `walk_cache` and `l2` are lists with a Cache for each core, and `l3` is one."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self._machine = machine
        wiring.add_caches(self, machine)

    def get_mem_side_port(self) -> Any:
        return self.memory_bus.mem_side_ports

    def get_cpu_side_port(self) -> Any:
        return self.memory_bus.cpu_side_ports

    def incorporate_cache(self, board: Any) -> None:
        board.connect_system_port(self.get_cpu_side_port())
        cpus = board.get_processor().get_cpus()
        ports = [port for _, port in board.get_mem_ports()]
        wiring.connect_caches(self, self._machine, cpus, ports)


class _Memory(AbstractMemorySystem):
    def __init__(self, controller: Any) -> None:
        super().__init__()
        self.controller = controller

    def incorporate_memory(self, board: Any) -> None:
        """The board's cache hierarchy connects it."""

    def get_mem_ports(self) -> list[tuple[Any, Any]]:
        return [(self.controller.range, self.controller.port)]

    def get_memory_controllers(self) -> list[Any]:
        return [self.controller]

    def get_mem_interfaces(self) -> list[Any]:
        return [self.controller]

    def get_size(self) -> int:
        return int(self.controller.range.size())

    def set_memory_range(self, ranges: Sequence[Any]) -> None:
        (self.controller.range,) = ranges

    def get_uninterleaved_range(self) -> list[Any]:
        return [self.controller.range]


class Dram(_Memory):
    def __init__(self, machine: Machine) -> None:
        super().__init__(wiring.dram(machine))


class Nvm(_Memory):
    def __init__(self, machine: Machine) -> None:
        super().__init__(wiring.nvm(machine))


def _check(machine: Machine, processor: Any, memory: Any, caches: Any, nvm: Any) -> None:
    if caches.is_ruby():
        raise ValueError(
            "a Ruby hierarchy cannot be used: flushes and non-temporal stores reach the NVM through"
            " the classic caches' cleaning requests, which Ruby does not have"
        )
    if not isinstance(processor, Processor):
        raise ValueError("only twzsim's Processor has the instructions that the guest needs")
    if nvm is not None and not isinstance(nvm, Nvm):
        raise ValueError("only twzsim's Nvm keeps an image, and says when a flush is durable")
    if memory.get_size() != machine["dram.size"]:
        raise ValueError(
            f"the memory has {memory.get_size():,} bytes, and the guest expects dram.size;"
            ' give it machine.size("dram.size")'
        )


class Board(AbstractSystemBoard):
    """Boots our kernel or Linux. A component that is left out is twzsim's own."""

    def __init__(
        self,
        machine: Machine,
        processor: Optional[Processor] = None,
        memory: Any = None,
        cache_hierarchy: Any = None,
        nvm: Optional[Nvm] = None,
    ) -> None:
        processor = Processor(machine) if processor is None else processor
        memory = Dram(machine) if memory is None else memory
        caches = CacheHierarchy(machine) if cache_hierarchy is None else cache_hierarchy
        _check(machine, processor, memory, caches, nvm)
        super().__init__(f"{machine['cpu.clock']}Hz", processor, memory, caches)
        self._machine, self._memories = machine, [memory]
        if machine["nvm.size"]:
            self.nvm = Nvm(machine) if nvm is None else nvm
            self._memories.append(self.nvm)
        self.exit_on_work_items = True
        wiring.load_guest(self, machine)
        self._set_fullsystem(True)
        self.set_is_workload_set(True)

    def get_mem_ports(self) -> list[tuple[Any, Any]]:
        return [each for memory in self._memories for each in memory.get_mem_ports()]

    def has_dma_ports(self) -> bool:
        return False

    has_io_bus = has_pci_bus = has_coherent_io = has_dma_ports

    def _setup_board(self) -> None:
        """The plug-in itself answers port I/O."""

    def _setup_memory_ranges(self) -> None:
        self.get_memory().set_memory_range([wiring.dram_range(self._machine)])

    def _connect_things(self) -> None:
        super()._connect_things()
        self._layout = Layout(self, self.get_processor().get_cpus())
        takeover.begin(self._machine)

    def _post_instantiate(self) -> None:
        super()._post_instantiate()
        for cpu in self._layout.cpus:
            if cpu.clk_domain.clock[0].getValue() != wiring.period(self._machine):
                raise ValueError("the cores' clock is not cpu.clock, by which the guest keeps time")
        self._monitor = Monitor(self._layout, self._machine, self._ended)

    def _ended(self) -> None:
        if status := self._machine.end_command():
            sys.exit(status)
