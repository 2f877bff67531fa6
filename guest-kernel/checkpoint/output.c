/* External synchrony. Output waits in a ring in NVM until a checkpoint has the state behind it.
 * Three counts of bytes describe a ring: `written` is in DRAM; its value at the last checkpoint is
 * what may be sent; and `sent` is never rolled back. So a restore forgets what the programs will
 * write again, and sends what they will not. It tells the host the count that it sends from, as a
 * cut can fall between sending and counting. */
#include "output.h"

#include "../arch/host.h"
#include "../arch/string.h"
#include "../threads/client.h"
#include "../threads/sync.h"
#include "internal.h"

static uint64_t ring_size; /* 0 if output is not held */
static uint64_t written[TWZ_RINGS];

bool output_is_held(void)
{
    return ring_size != 0;
}

/* The bytes from `position` on, as far as they do not wrap */
static char *span(enum twz_ring ring, uint64_t position, uint64_t *size)
{
    uint64_t room = ring_size - position % ring_size;
    *size = *size < room ? *size : room;
    return (char *)header + TWZ_PAGE_SIZE + ring * ring_size + position % ring_size;
}

static void send(enum twz_ring ring, const void *data, uint64_t size)
{
    (ring == TWZ_RING_CONSOLE ? host_console : client_exchange)(data, size);
}

void output_make_room(struct trap_frame *frame, enum twz_ring ring)
{
    if (!output_is_held() ||
        written[ring] - header->sent[ring] + TWZ_MESSAGE_LIMIT + sizeof(uint32_t) <= ring_size)
        return;
    if (checkpoint_failed)
        panic("output waits for a checkpoint, and the NVM has no room for one");
    if (current()->holds != 0 || frame->cs != SELECTOR_USER_CODE)
        panic("output waits for a checkpoint, which waits for the transaction or call that writes "
              "it");
    kernel_retry(frame, EVENT_CHECKPOINT);
}

void output_write(enum twz_ring ring, const void *data, uint64_t size)
{
    if (!output_is_held()) {
        send(ring, data, size);
        return;
    }
    for (uint64_t done = 0, step = 0; done < size; done += step, written[ring] += step) {
        step = size - done;
        char *place = span(ring, written[ring], &step);
        memcpy(place, (const char *)data + done, step);
        persist(place, step);
    }
}

void output_save(volatile struct twz_checkpoint_globals *globals)
{
    for (unsigned ring = 0; ring < TWZ_RINGS; ring++)
        globals->written[ring] = written[ring];
}

static void send_unsent(enum twz_ring ring)
{
    for (uint64_t at = header->sent[ring], size = 0; at < written[ring]; at += size) {
        size = written[ring] - at;
        const char *data = span(ring, at, &size);
        send(ring, data, size);
    }
}

void output_release(void)
{
    for (unsigned ring = 0; ring < TWZ_RINGS; ring++) {
        if (header->sent[ring] != written[ring]) {
            send_unsent(ring);
            header->sent[ring] = written[ring];
            persist(&header->sent[ring], sizeof *header->sent);
        }
    }
}

void output_restore(const volatile struct twz_checkpoint_globals *globals)
{
    uint64_t area = superblock->areas[TWZ_AREA_CHECKPOINTS].size;
    for (ring_size = TWZ_RING_LIMIT; TWZ_PAGE_SIZE + TWZ_RINGS * ring_size > area;)
        ring_size /= 2;
    if (!nvm_map(nvm_offset((const void *)header), TWZ_PAGE_SIZE + TWZ_RINGS * ring_size))
        panic("DRAM is too small to index the NVM");
    for (unsigned ring = 0; ring < TWZ_RINGS; ring++) {
        written[ring] = globals == NULL ? 0 : globals->written[ring];
        if (globals == NULL)
            header->sent[ring] = 0;
        if (written[ring] - header->sent[ring] > ring_size)
            nvm_corrupt();
    }
    persist(header->sent, sizeof header->sent);
    if (globals != NULL) {
        host_restored(committed(), header->sent[TWZ_RING_CONSOLE], header->sent[TWZ_RING_CLIENT]);
        output_release();
    }
    if (!checkpoint_settings.synchrony)
        ring_size = 0;
}

/* It changes nothing in the NVM, whose checkpoint may yet be restored. */
void output_abandon(void)
{
    if (output_is_held())
        send_unsent(TWZ_RING_CONSOLE);
}
