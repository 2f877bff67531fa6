/* What the files of this folder share. All of it needs LOCK_STORE, or a stopped world. */
#ifndef KERNEL_CHECKPOINT_INTERNAL_H
#define KERNEL_CHECKPOINT_INTERNAL_H

#include <twz/abi/checkpoint_store.h>
#include <twz/persist.h>

#include "../nvm/journal.h"
#include "checkpoint.h"

/* Stores to these must keep their order. */
typedef volatile struct twz_root root_t;
extern volatile struct twz_checkpoint_header *header;
extern struct twz_checkpoint_report report;

static inline uint64_t committed(void)
{
    return checkpoint_info.version;
}

static inline uint64_t now(void)
{
    return __builtin_ia32_rdtsc();
}

/* With eADR a store is durable as it is. */
static inline void write_back(const volatile void *start, size_t size)
{
    if (checkpoint_settings.adr)
        twz_write_back(start, size);
}

static inline void persist(const volatile void *start, size_t size)
{
    if (checkpoint_settings.adr)
        twz_persist(start, size);
}

/* Counts the time from *since to now for one thing, and starts the next one's. */
static inline void tally(enum twz_saved_kind kind, bool first, uint64_t count, uint64_t *since)
{
    uint64_t before = *since;
    *since = now();
    report.saved[kind][first].count += count;
    report.saved[kind][first].cycles += *since - before;
}

static inline enum twz_saved_kind kind_of(const struct object *object)
{
    return object->flags & TWZ_CONTEXT       ? TWZ_SAVED_CONTEXT
           : object->flags & TWZ_VIEW_OBJECT ? TWZ_SAVED_VIEW
           : object->flags & TWZ_THREAD      ? TWZ_SAVED_THREAD
                                             : TWZ_SAVED_OBJECT;
}

/* chunks.c. Frames are references, and 0 is none. */
uint64_t chunk_frame_take(void);
void chunk_frame_give(uint64_t frame);
uint64_t chunk_frames_used(void);
/* After the first, all frames are free. The second takes back one that a checkpoint needs, and the
 * third gives the unused chunks to the store. */
void chunks_recover(void);
void chunk_frame_keep(uint64_t frame);
void chunks_trim(void);
/* Frees all, in use or not. */
void chunks_discard(void);

/* roots.c */
static inline enum twz_root_kind root_kind(root_t *root)
{
    return root->place % TWZ_PAGE_SIZE;
}

static inline bool root_is_new(root_t *root)
{
    return (uint32_t)root->life > committed();
}

/* Born in the next checkpoint, without backups. NULL if NVM is full. */
root_t *root_take(enum twz_root_kind kind, uint64_t serial, uint64_t offset);
/* Its frames stay for as long as the last checkpoint needs them. */
void root_retire(root_t *root);
/* After a commit */
void roots_reap(void);
/* The backup that the last checkpoint does not need */
volatile struct twz_backup *root_spare(root_t *root);
/* Rolls all roots back to the last checkpoint, and gives them in a list for each kind, through
 * `scratch`. Each then has only its second backup. */
void roots_recover(root_t *lists[TWZ_ROOT_PAGE + 1]);

/* backup.c: a root's backup as a stream of words */
struct backup {
    uint64_t *frame, *at; /* both NULL once NVM was full */
    root_t *root;
};

void backup_create(struct backup *backup, root_t *root);
void backup_put(struct backup *backup, const void *words, size_t size);
/* False if it did not fit */
bool backup_finish(struct backup *backup);
void backup_open(struct backup *backup, root_t *root);
void backup_get(struct backup *backup, void *words, size_t size);
void backup_free(uint64_t frame);

static inline void put_word(struct backup *backup, uint64_t word)
{
    backup_put(backup, &word, sizeof word);
}

static inline uint64_t get_word(struct backup *backup)
{
    uint64_t word;
    backup_get(backup, &word, sizeof word);
    return word;
}

/* save.c */
bool save_tree(void); /* false if NVM is full */
void commit(uint64_t ended);

/* restore.c */
void restore_tree(void);

/* quiet.c. Whether no thread is in a protected call or a hold; if some are, it waits for them. */
bool all_are_safe(void);
/* Lets the threads go that stopped for a checkpoint, and says whether one was waiting. */
bool stop_waiting(void);

/* boot.c */
void send_report(void);

#endif
