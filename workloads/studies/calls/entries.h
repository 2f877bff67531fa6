#ifndef CALLS_ENTRIES_H
#define CALLS_ENTRIES_H

#define ENTRY_BARE 0
#define ENTRY_EMPTY 1
#define ENTRY_BYPASS_KERNEL 2 /* with 1, syscall returns at once; with 0, as usual */

#endif
