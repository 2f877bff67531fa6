/* Busy-wait locks, and the rescue of a holder that died.
 *
 * A lock holds its seat's ID. After waiting for a while, a thread asks the kernel's table whether
 * that seat's call is still alive. The paper infers death from the time alone, which would rob a
 * holder that was only preempted. */
#include "internal.h"

#define PATIENCE_DIVISOR 100000 /* of a second */
#define ID_BITS 16

/* In an inode's lock. Readers write only their own seats, so a writer that finds this looks there.
 */
#define READERS 0x80000000U

_Alignas(64) uint32_t moving_directories;
uint64_t rescues;
static uint64_t rescuer;

static bool is_patient(uint64_t *since)
{
    __builtin_ia32_pause();
    uint64_t time = __builtin_ia32_rdtsc();
    if (*since == 0)
        *since = time;
    if (memory->kernel.cores > 1 && time - *since < memory->kernel.clock_hz / PATIENCE_DIVISOR)
        return true;
    *since = 0;
    return false;
}

static void yield(void)
{
    call_kernel(TWZ_SYS_THREAD_YIELD, NULL, 0, 0, 0, 0);
}

static uint64_t life_of(uint32_t id)
{
    return GET(memory->kernel.callers[id - 1].life);
}

/* In this order, so that a call that has since ended or begun is not mistaken */
static bool is_dead(const struct seat *seat)
{
    uint64_t current = life_of(seat->id), inside = GET(seat->life);
    return inside != 0 && inside < current;
}

void wait_for(struct seat *self, uint32_t holder, uint64_t *since)
{
    struct seat *seat = &memory->seats[holder - 1];
    if (is_patient(since))
        return;
    if (is_dead(seat))
        rescue(self, seat);
    else
        yield();
}

void lock(struct seat *self, uint32_t *word)
{
    for (uint64_t since = 0;;) {
        uint32_t holder = GET(*word);
        if (holder != 0)
            wait_for(self, holder, &since);
        else if (SWAP(*word, 0, self->id))
            return;
    }
}

void seize(const struct seat *self, uint64_t *word)
{
    for (uint64_t since = 0;;) {
        uint64_t held = GET(*word);
        if (held == 0 || life_of((uint16_t)held) != held >> ID_BITS) {
            if (SWAP(*word, held, life_of(self->id) << ID_BITS | self->id))
                return;
        } else if (!is_patient(&since)) {
            yield();
        }
    }
}

uint64_t line_when_free(struct seat *self, const struct line *line)
{
    for (uint64_t since = 0;;) {
        uint64_t busy = GET(line->busy);
        if ((uint32_t)busy == 0)
            return busy;
        wait_for(self, busy, &since);
    }
}

void unlock_line(struct line *line, bool changed)
{
    SET(line->busy, ((line->busy >> 32) + changed) << 32);
}

bool has_writer(const struct inode *inode)
{
    return (GET(inode->lock) & ~READERS) != 0;
}

void wait_for_writer(struct seat *self, const struct inode *inode)
{
    uint64_t since = 0;
    for (uint32_t holder; (holder = GET(inode->lock) & ~READERS) != 0;)
        wait_for(self, holder, &since);
}

void lock_to_read(struct seat *self, struct inode *inode)
{
    for (;;) {
        (void)__atomic_exchange_n(&self->reading, inode, __ATOMIC_SEQ_CST);
        if (GET(inode->lock) == READERS || SWAP(inode->lock, 0, READERS))
            return;
        unlock_read(self);
        wait_for_writer(self, inode);
    }
}

void unlock_read(struct seat *self)
{
    SET(self->reading, NULL);
}

void lock_to_write(struct seat *self, struct inode *inode)
{
    uint32_t readers;
    SET(self->writing, inode);
    while (readers = GET(inode->lock) & READERS, !SWAP(inode->lock, readers, readers | self->id))
        wait_for_writer(self, inode);
    if (readers == 0)
        return;
    for (uint32_t n = 0; n < GET(memory->kernel.seats); n++)
        for (uint64_t since = 0; GET(memory->seats[n].reading) == inode;)
            wait_for(self, n + 1, &since);
    SET(inode->lock, self->id);
}

void unlock_write(struct seat *self)
{
    SET(self->writing->lock, 0);
    SET(self->writing, NULL);
}

static bool holds_line(const struct seat *seat, unsigned n)
{
    return seat->lines[n].line != NULL && (uint32_t)GET(seat->lines[n].line->busy) == seat->id;
}

/* This touches only what the dead seat holds, takes no lock, and bears repeating. */
static void take_over(struct seat *dead)
{
    struct hash_block *log = dead->log;
    bool logs = log != NULL && GET(log->log_lock) == dead->id;
    if (logs)
        repair_log(log);
    for (unsigned n = 0; n < 2; n++)
        if (holds_line(dead, n))
            repair_chain(dead->lines[n].directory, dead->lines[n].line, dead->lines[n].hash, true);
    struct inode *inode = dead->writing;
    bool writes = inode != NULL && (GET(inode->lock) & ~READERS) == dead->id;
    if (writes && GET(inode->lock) == dead->id)
        contents_repair(inode);
    struct handle *handle = dead->opening;
    if (writes && handle != NULL && handle->pages != 0)
        window_close(handle);
    fence();

    if (writes)
        SET(inode->lock, inode->lock & READERS);
    for (unsigned n = 0; n < 2; n++) {
        if (holds_line(dead, n))
            unlock_line(dead->lines[n].line, true);
        SET(dead->lines[n].line, NULL);
    }
    if (logs)
        SET(log->log_lock, 0);
    SWAP(moving_directories, dead->id, 0);
    segments_rescue(dead->id);
    SET(dead->opening, NULL);
    if (handle != NULL)
        SET(handle->name, 0);
    dead->reading = dead->writing = NULL;
    dead->log = NULL;
}

void rescue(const struct seat *self, struct seat *dead)
{
    seize(self, &rescuer);
    if (is_dead(dead)) {
        untidy = has_strays = true;
        take_over(dead);
        rescues++;
        SET(dead->life, 0);
    }
    SET(rescuer, 0);
}

void rescue_all(const struct seat *self)
{
    for (struct seat *seat = memory->seats; seat < memory->seats + GET(memory->kernel.seats);
         seat++)
        if (GET(seat->life) != 0 && is_dead(seat))
            rescue(self, seat);
}
