/* Region names and rows wait in this file, which every process maps, until init hands them to the
 * host. Naming a region thus makes no system call, and leaves the kernel's state as it was. */
#ifndef TWZ_LINUX_RECORDS_H
#define TWZ_LINUX_RECORDS_H

#include <stdint.h>

#define RECORDS_PATH "/dev/twzsim-records"
#define RECORDS_FILE_SIZE (1UL << 30) /* sparse */

struct records {
    uint64_t size;
    char pieces[]; /* each starts with a twz_piece */
};

#endif
