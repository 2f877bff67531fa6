/* Files of a run that the host shares with our kernel, and with our init for Linux. */
#ifndef TWZ_ABI_HOST_H
#define TWZ_ABI_HOST_H

#include <stdint.h>

/* Before each piece of the file "records" */
struct twz_piece {
    uint64_t thread; /* a record may come in several, which this joins */
    uint64_t size;
};

/* Starts Linux's input file. */
struct twz_request {
    uint64_t strings_size;
    uint64_t executable_size; /* 0 if the root file system has it */
    uint64_t has_input;
    uint64_t variable_count; /* of the strings */
};

#endif
