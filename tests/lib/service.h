/* The conformance module: it lets a test see and change what only ring 0 can. */
#ifndef SERVICE_H
#define SERVICE_H

#include <twz/protected.h>

#define ENTRY_COUNT 0 /* counts its calls, and touches no stack */
#define ENTRY_SERVE 1
#define ENTRY_HOLE 2
#define ENTRY_LONG_NOP 3
#define ENTRY_SECOND_PAGE 4 /* returns 44 */
#define ENTRY_JUMP 5        /* jumps to RDI */
#define ENTRY_PREFIXED_NOP 6

enum service {
    GET_RING,
    GET_STACK,
    GET_FLAGS,
    GET_CALLS,
    GET_SECRET_ADDRESS,
    GET_BODY_PAGE,
    READ_WORD,
    WRITE_WORD,
    READ_MSR,
    WRITE_MSR,
    SET_PAGE_BITS,   /* without invalidating */
    CLEAR_PAGE_BITS, /* likewise */
    FLUSH_TLB,
    NEST,
    OVERFLOW_STACK,
    WAIT_FOR_TICK,
    TRANSLATE, /* fotlea; ~0 on a miss */
    FILL,
    SET_UP_THEN_DEPTH,
    SLEEP_ON,
};

#define SECRET 0x5ec2e7

static inline uint64_t serve_at(twz_module module, enum service what, uint64_t a, uint64_t b)
{
    return twz_jmpp(twz_entry(module, ENTRY_SERVE), what, a, b, module);
}

#endif
