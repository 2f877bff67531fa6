"""The store's buddy and slab allocators. The host only allocates: the kernel frees at its boot."""

from enum import IntEnum

from twzsim.errors import InputError
from twzsim.nvm_image import PAGE
from twzsim.store.medium import WORD, Area, Medium

TOP_ORDER = 6
SLAB_ITEMS = 64
FULL = (1 << SLAB_ITEMS) - 1
FREE, DATA, SLAB, CHUNK = 0x100, 0x200, 0x400, 0x800  # a descriptor's state
DESCRIPTOR_SIZE = 32
STATE, USE = 16, 24  # in a descriptor


class Slab(IntEnum):
    RECORDS = 0
    NODES = 1

    @property
    def order(self) -> int:
        return 3 if self == Slab.NODES else 0

    @property
    def item_size(self) -> int:
        return (PAGE << self.order) // SLAB_ITEMS


class Allocator:
    """Its attributes are the offsets of the words in struct twz_roots."""

    def __init__(self, medium: Medium) -> None:
        self._medium = medium
        self._descriptors = medium.area(Area.DESCRIPTORS).start
        self.frames = medium.area(Area.FRAMES)[::PAGE]
        self.frontier = medium.area(Area.ROOTS).start
        self.free = [self.frontier + WORD * (1 + order) for order in range(TOP_ORDER + 1)]
        self.partial = [self.free[-1] + WORD * (1 + kind) for kind in Slab]
        self.objects = self.partial[-1] + WORD
        self.ties = self.objects + WORD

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
            medium.write(upper + STATE, FREE | order)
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
        self._medium.write(block + STATE, DATA, 1)
        return self.memory(block)

    def item(self, kind: Slab) -> int:
        """Zeroed."""
        medium = self._medium
        if not medium.word(self.partial[kind]):
            fresh = self._take(kind.order)
            medium.write(fresh + STATE, SLAB | kind, 0)
            medium.push(self.partial[kind], fresh)
        slab = medium.word(self.partial[kind])
        taken = medium.word(slab + USE)
        bit = ~taken & (taken + 1)
        medium.write(slab + USE, taken | bit)
        if taken | bit == FULL:
            medium.pop(self.partial[kind])
        item = self.memory(slab) + (bit.bit_length() - 1) * kind.item_size
        medium.write(item, *[0] * (kind.item_size // WORD))
        return item
