/* Events: 31 flags in a word of any object, which threads raise, clear and wait for. */
#ifndef TWZ_EVENT_H
#define TWZ_EVENT_H

#include <twz/sync.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWZ_EVENT_SLEEPERS 0x80000000U

struct twz_events {
    uint32_t flags;
};

struct twz_event_wait {
    struct twz_events *events;
    uint32_t wanted;
    uint32_t raised; /* the result */
};

void twz_event_raise(struct twz_events *events, uint32_t flags);
void twz_event_clear(struct twz_events *events, uint32_t flags);
/* Waits on up to TWZ_SYNC_LIMIT words. Returns how many have a wanted flag, or an error. */
int twz_event_wait(struct twz_event_wait *waits, unsigned count, uint64_t deadline);
/* For a thread-sync of one's own: gives the wanted flags, or 0 and the operation that sleeps. */
uint32_t twz_event_prepare(struct twz_events *events, uint32_t wanted, struct twz_sync *operation);

#ifdef __cplusplus
}
#endif

#endif
