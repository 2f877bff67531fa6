/* Whole-system checkpoints, after TreeSLS. This is what main.c and the system calls use. */
#ifndef KERNEL_CHECKPOINT_H
#define KERNEL_CHECKPOINT_H

#include "../threads/thread.h"
#include "hooks.h"

/* boot.c. Reads the settings, and returns whether it restored the system. The store's objects must
 * be indexed and still held. */
bool checkpoint_boot(void);
/* On each core, before it runs a thread */
void checkpoint_set_clock(void);

/* pause.c */
void checkpoint_request(void);
/* Whether the last one found no room */
extern bool checkpoint_failed;

#endif
