/* For `twzsim crash`. Both return the program's exit status. */
#ifndef SQLITE_CRASH_H
#define SQLITE_CRASH_H

#include "database.h"

/* A short run of writes, which notes durably how many have returned */
int crash_writes(const struct variant *variant);
/* The tables must be as after those, or after one more. */
int crash_verify(void);

#endif
