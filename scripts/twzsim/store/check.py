"""Checks that the allocators' books match what the objects really use, with nothing leaked."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from twzsim.base.abi import (
    BLOCK_CHUNK,
    BLOCK_DATA,
    BLOCK_FREE,
    BLOCK_SLAB,
    SLAB_ITEMS,
    TOP_ORDER,
    Slab,
)
from twzsim.store import checkpoint
from twzsim.store.allocator import DESCRIPTOR_SIZE, FULL, SLAB_ORDERS, STATE, USE, item_size
from twzsim.store.medium import WORD, Medium
from twzsim.store.nvm_image import PAGE
from twzsim.store.objects import FRAME_LEVEL, Flag, Store

_ORDERS = {
    BLOCK_DATA: 0,
    BLOCK_CHUNK: TOP_ORDER,
    **{BLOCK_FREE | order: order for order in range(TOP_ORDER + 1)},
    **{BLOCK_SLAB | kind: SLAB_ORDERS[kind] for kind in Slab},
}

Uses = Counter[tuple[int, int]]  # how often each offset is used, with its block's state


def _blocks(store: Store) -> Iterator[tuple[int, int, int]]:
    """Each block's descriptor, state and use."""
    medium, allocator = store.medium, store.allocator
    frontier = medium.word(allocator.frontier)
    if frontier > len(allocator.frames) or frontier % (1 << TOP_ORDER):
        raise medium.damage(f"its frontier is at frame {frontier}")
    stride = DESCRIPTOR_SIZE // WORD
    words = medium.words(allocator.descriptor(0), stride * frontier)
    states, uses = words[STATE // WORD :: stride], words[USE // WORD :: stride]
    number = 0
    while number < frontier:
        order = _ORDERS.get(states[number])
        if order is None or number % (1 << order):
            raise medium.damage(f"frame {number} has the state {states[number]:#x}")
        if any(states[number + 1 : number + (1 << order)]):
            raise medium.damage(f"the block at frame {number} overlaps another")
        yield allocator.descriptor(number), states[number], uses[number]
        number += 1 << order


def _booked(store: Store) -> Uses:
    medium, allocator = store.medium, store.allocator
    booked: Uses = Counter()
    lists: dict[int, set[int]] = {head: set() for head in chain(allocator.free, allocator.partial)}
    chunks = lists[checkpoint.chunk_list(medium)] = set()
    for descriptor, state, use in _blocks(store):
        memory = allocator.memory(descriptor)
        if state & BLOCK_FREE:
            lists[allocator.free[state - BLOCK_FREE]].add(descriptor)
        elif state == BLOCK_CHUNK:
            chunks.add(descriptor)
        elif not use:
            raise medium.damage(f"the block at offset {memory:#x} is taken, but unused")
        elif state == BLOCK_DATA:
            booked[memory, BLOCK_DATA] = use
        else:
            kind = Slab(state - BLOCK_SLAB)
            taken = (number for number in range(SLAB_ITEMS) if use >> number & 1)
            booked.update((memory + number * item_size(kind), state) for number in taken)
            if use != FULL:
                lists[allocator.partial[kind]].add(descriptor)
    for head, wanted in lists.items():
        if set(medium.members(head)) != wanted:
            raise medium.damage(
                "a list of free blocks, slabs or chunks does not match their states"
            )
    return booked


def _used(store: Store) -> Uses:
    records = {each.record for each in store.objects}
    used: Uses = Counter((record, BLOCK_SLAB | Slab.RECORDS) for record in records)
    for record, *ends in store.ties():
        if not records.issuperset(ends):
            raise store.medium.damage(f"the tie at offset {record:#x} has no object")
        used[record, BLOCK_SLAB | Slab.RECORDS] += 1
    for each in store.objects:
        hidden = Flag.HIDDEN in each.flags
        if each.flags & (Flag.VOLATILE | Flag.THREAD):
            raise store.medium.damage(f"object {each.id:032x} is volatile")
        if not hidden and store.visible[each.id] is not each:
            raise store.medium.damage(f"two objects have the ID {each.id:032x}")
        for reference, level, _ in store.walk(each):
            used[reference, BLOCK_DATA if level == FRAME_LEVEL else BLOCK_SLAB | Slab.NODES] += 1
    return used


def _check_checkpoint(store: Store) -> None:
    medium = store.medium
    starts = map(store.allocator.memory, medium.members(checkpoint.chunk_list(medium)))
    free = {start + PAGE * number for start in starts for number in range(1 << TOP_ORDER)}
    for frame in checkpoint.frames(medium):
        if frame not in free:
            raise medium.damage(f"its checkpoint uses offset {frame:#x} twice, or does not own it")
        free.remove(frame)


def checked(medium: Medium) -> Store:
    """Raises DamageError."""
    store = Store(medium)
    booked, used = _booked(store), _used(store)
    if booked != used:
        place = min((booked - used) + (used - booked))
        raise medium.damage(
            f"offset {place[0]:#x} has {used[place]} uses, and its allocator counts {booked[place]}"
        )
    _check_checkpoint(store)
    return store
