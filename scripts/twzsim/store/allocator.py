"""The store's buddy and slab allocators. The host only allocates: the kernel frees at its boot."""

from ctypes import sizeof

from twzsim.base.abi import (
    BLOCK_DATA,
    BLOCK_FREE,
    BLOCK_SLAB,
    SLAB_ITEMS,
    TOP_ORDER,
    Area,
    Descriptor,
    Roots,
    Slab,
)
from twzsim.errors import InputError
from twzsim.store.medium import WORD, Medium
from twzsim.store.nvm_image import PAGE

FULL = (1 << SLAB_ITEMS) - 1
SLAB_ORDERS = {Slab.RECORDS: 0, Slab.NODES: 3}
DESCRIPTOR_SIZE = sizeof(Descriptor)
STATE, USE = Descriptor.state.offset, Descriptor.use.offset


def item_size(kind: Slab) -> int:
    return (PAGE << SLAB_ORDERS[kind]) // SLAB_ITEMS


class Allocator:
    """Its attributes are the offsets of the words in struct twz_roots."""

    def __init__(self, medium: Medium) -> None:
        self._medium = medium
        self._descriptors = medium.area(Area.DESCRIPTORS).start
        self.frames = medium.area(Area.FRAMES)[::PAGE]
        roots = medium.area(Area.ROOTS).start
        self.frontier = roots + Roots.frontier.offset
        self.free = [roots + Roots.free.offset + WORD * order for order in range(TOP_ORDER + 1)]
        self.partial = [roots + Roots.partial.offset + WORD * kind for kind in Slab]
        self.objects = roots + Roots.objects.offset
        self.ties = roots + Roots.ties.offset

    def descriptor(self, frame_number: int) -> int:
        return self._descriptors + frame_number * DESCRIPTOR_SIZE

    def memory(self, descriptor: int) -> int:
        return self.frames[(descriptor - self._descriptors) // DESCRIPTOR_SIZE]

    def _take(self, order: int) -> int:
        medium = self._medium
        if medium.word(self.free[order]):
            return medium.pop(self.free[order])
        if order < TOP_ORDER:
            larger = self._take(order + 1)
            upper = larger + (DESCRIPTOR_SIZE << order)
            medium.push(self.free[order], upper)
            medium.write(upper + STATE, BLOCK_FREE | order)
            return larger
        first = medium.word(self.frontier)
        if first + (1 << TOP_ORDER) > len(self.frames):
            raise InputError(f"{medium.name} has too little room, and is unchanged")
        medium.write(self.frontier, first + (1 << TOP_ORDER))
        return self.descriptor(first)

    def unshared(self, frame: int) -> int:
        """A frame that may be overwritten in place of this one, which may be 0."""
        if frame:
            use = self.descriptor(self.frames.index(frame)) + USE
            if self._medium.word(use) == 1:
                return frame
            self._medium.write(use, self._medium.word(use) - 1)
        block = self._take(0)
        self._medium.write(block + STATE, BLOCK_DATA, 1)
        return self.memory(block)

    def item(self, kind: Slab) -> int:
        """Zeroed."""
        medium = self._medium
        if not medium.word(self.partial[kind]):
            fresh = self._take(SLAB_ORDERS[kind])
            medium.write(fresh + STATE, BLOCK_SLAB | kind, 0)
            medium.push(self.partial[kind], fresh)
        slab = medium.word(self.partial[kind])
        taken = medium.word(slab + USE)
        bit = ~taken & (taken + 1)
        medium.write(slab + USE, taken | bit)
        if taken | bit == FULL:
            medium.pop(self.partial[kind])
        item = self.memory(slab) + (bit.bit_length() - 1) * item_size(kind)
        medium.write(item, *[0] * (item_size(kind) // WORD))
        return item
