"""What x86 lets a power cut leave."""

import random
from itertools import product

import pytest

from twzsim.crash import persistence
from twzsim.crash.trace import Event, Kind, packed


def outcomes(*events, eadr=False):
    """Each is the names of the stores whose values the words hold."""
    uncertain = persistence.Uncertain(eadr)
    durable = {store.offset: store for store in uncertain.apply(packed(events))}
    lines = [
        [{word: stores[place] for word, place in kept} for kept in persistence.outcomes(stores)]
        for stores in uncertain.lines().values()
    ]
    states = (
        durable | {word: store for line in chosen for word, store in line.items()}
        for chosen in product(*lines)
    )
    return {"".join(sorted(chr(store.value) for store in each.values())) for each in states}


def store(name, offset, kind=Kind.STORE, instruction=0):
    return Event(kind, offset, ord(name), 0, instruction)


def string(name, offset):
    return store(name, offset, instruction=1)


def elsewhere(event):
    return event._replace(core=1)


FLUSH, CLFLUSH, FENCE = (
    Event(kind, 0, 0, 0) for kind in (Kind.FLUSH, Kind.ORDERED_FLUSH, Kind.FENCE)
)
STREAM = Kind.NON_TEMPORAL


@pytest.mark.parametrize(
    ("events", "allowed"),
    [
        ([store("a", 0), store("b", 64)], {"", "a", "b", "ab"}),
        ([store("a", 0), store("b", 8)], {"", "a", "ab"}),
        ([store("a", 0), FLUSH, store("b", 64)], {"", "a", "b", "ab"}),
        ([store("a", 0), FENCE, store("b", 64)], {"", "a", "b", "ab"}),
        ([store("a", 0), FLUSH, FENCE, store("b", 64)], {"a", "ab"}),
        ([store("a", 0), FLUSH, store("b", 8), FENCE], {"a", "ab"}),
        ([store("a", 0), CLFLUSH, store("b", 64)], {"a", "ab"}),
        ([store("a", 0, STREAM), store("b", 8, STREAM)], {"", "a", "b", "ab"}),
        ([store("a", 0, STREAM), store("b", 0, STREAM)], {"", "a", "b"}),
        ([store("a", 0, STREAM), store("b", 8)], {"", "a", "b", "ab"}),
        ([store("a", 0, STREAM), store("b", 0)], {"", "a", "b"}),
        (
            [store("a", 0), string("b", 8), string("c", 16), store("d", 24)],
            {"", "a", "ab", "ac", "abc", "abcd"},
        ),
        ([store("a", 0), store("b", 8, STREAM)], {"", "a", "ab"}),
        ([store("a", 0, STREAM), FENCE], {"a"}),
        ([store("a", 0), FLUSH, elsewhere(FENCE)], {"", "a"}),
        ([store("a", 0, STREAM), elsewhere(FENCE)], {"", "a"}),
        ([store("a", 0), elsewhere(FLUSH), elsewhere(FENCE)], {"a"}),
        ([store("a", 0, STREAM), elsewhere(FLUSH), elsewhere(FENCE)], {"", "a"}),
        ([store("a", 0, STREAM), elsewhere(CLFLUSH)], {"", "a"}),
        ([store("a", 64, STREAM), CLFLUSH], {"a"}),
        (
            [store("a", 0), FLUSH, elsewhere(CLFLUSH), elsewhere(store("b", 8)), FENCE],
            {"a", "ab"},
        ),
    ],
)
def test_the_rules_allow_exactly_these(events, allowed):
    assert outcomes(*events) == allowed


@pytest.mark.parametrize(
    ("events", "allowed"),
    [
        ([store("a", 0), store("b", 64)], {"a", "ab"}),
        ([store("a", 0, STREAM), store("b", 64), FLUSH], {"b", "ab"}),
        ([store("a", 0, STREAM), FENCE], {"a"}),
        ([store("a", 0, STREAM), store("b", 0), FLUSH], {"b"}),
        ([store("a", 0), string("b", 8), string("c", 64)], {"a", "ab", "ac", "abc"}),
        ([string("a", 0), string("b", 64), store("c", 8)], {"ab", "abc"}),
    ],
)
def test_under_eadr_the_rules_allow_exactly_these(events, allowed):
    assert outcomes(*events, eadr=True) == allowed


def with_drained(states):
    """Any line's oldest entry may leave its queue at any time."""
    found, fresh = set(), set(states)
    while fresh:
        found.add(state := fresh.pop())
        memory, queues = state
        for line, queue in enumerate(queues):
            if queue:
                first, rest = queue[0], (*queues[:line], queue[1:], *queues[line + 1 :])
                written = {first.offset: chr(first.value)} if first.kind == Kind.STORE else {}
                fresh |= {(frozenset((dict(memory) | written).items()), rest)} - found
    return found


def machine_outcomes(events):
    """Runs the machine of Khyzha and Lahav (POPL 2021), who prove that it is equivalent to Px86.

    Each line has a queue of stores and of clwb's markers. clflush waits until its line's is empty,
    and a fence until none has a marker of its core.
    """
    states = {(frozenset(), ((), (), ()))}
    for event in events:
        line = event.offset // 64
        if event.kind == Kind.ORDERED_FLUSH:
            states = {state for state in states if not state[1][line]}
        elif event.kind == Kind.FENCE:
            states = {
                (memory, queues)
                for memory, queues in states
                if not any(
                    each.kind == Kind.FLUSH and each.core == event.core
                    for queue in queues
                    for each in queue
                )
            }
        else:
            states = {
                (memory, (*queues[:line], (*queues[line], event), *queues[line + 1 :]))
                for memory, queues in states
            }
        states = with_drained(states)
    return {"".join(sorted(name for _, name in memory)) for memory, _ in states}


def test_random_programs_leave_what_a_published_machine_does():
    generator, sizes = random.Random(1), set()
    kinds = [Kind.STORE] * 4 + [Kind.FLUSH] * 3 + [Kind.FENCE] * 2 + [Kind.ORDERED_FLUSH]
    for _ in range(400):
        events = [
            store(name, generator.choice([0, 8, 64, 72, 128]), generator.choice(kinds))._replace(
                core=generator.randrange(2)
            )
            for name in "abcdefghijk"
        ]
        expected = machine_outcomes(events)
        assert outcomes(*events) == expected, events
        sizes.add(len(expected))
    assert len(sizes) > 10


def test_a_line_that_is_never_flushed_stays_short_and_leaves_only_prefixes():
    generator = random.Random(2)
    words = [8 * generator.randrange(2 if 500 < n < 990 else 8) for n in range(1000)]
    events = [Event(Kind.STORE, word, value, 0) for value, word in enumerate(words)]
    uncertain = persistence.Uncertain()
    uncertain.apply(packed(events))
    (stores,) = uncertain.lines().values()
    assert len(stores) < 100
    found = [
        {word: stores[place].value for word, place in kept} for kept in persistence.outcomes(stores)
    ]
    assert found == [
        {each.offset: each.value for each in events[:end]}
        for end in (*range(9), *range(929, 1001), 928)
    ]
