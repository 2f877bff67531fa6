/* Each part does its set-up, calls twz_setup_done, measures its rows and checks the outcome. */
#ifndef FS_PARTS_H
#define FS_PARTS_H

#include "../../lib/fs/harness.h"

/* All panels, or only the one with that name. False if there is none. */
bool measure_panels(const char *only, uint64_t operations_a_thread);
void measure_mixes(void);
void measure_recovery(void);

#endif
