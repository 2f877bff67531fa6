/* The boot image, which the host leaves at TWZ_BOOT_ADDRESS: this header, a table of files, the
 * program's arguments as NUL-terminated strings, and the files. File 0 is the program.
 * Each file starts a page, and is padded to the end of its last. */
#ifndef TWZ_ABI_BOOT_H
#define TWZ_ABI_BOOT_H

#include <stdint.h>

#define TWZ_BOOT_ADDRESS 0x600000UL
#define TWZ_DEVICES 0xfec00000UL /* they hide any DRAM from here to 4 GiB */
#define TWZ_DEVICES_END 0x100000000UL
#define TWZ_BOOT_MAGIC 0x31544f4f425a5754UL /* "TWZBOOT1" */
#define TWZ_APIC_DIVIDER 16                 /* cycles in a tick of the local APIC's timer */
#define TWZ_FILE_TRUSTED 1U                 /* load_protected may load it */
/* For one trusted module; see <twz/abi/files.h>. jmpp enters it unless it is unprotected. */
#define TWZ_FILE_SYSTEM 2U
#define TWZ_FILES_BY_SYSCALL 4U
#define TWZ_FILES_UNPROTECTED 8U /* its code and memory are open to ring 3 */

struct twz_boot_file {
    char name[40];
    uint64_t offset; /* from the header */
    uint64_t size;
    uint64_t flags;
};

struct twz_boot {
    uint64_t magic;
    uint64_t size;
    uint64_t dram_size;
    uint64_t nvm_base;
    uint64_t nvm_size;
    uint64_t timer_period; /* in local APIC ticks */
    uint32_t seed;         /* of object IDs */
    uint32_t perturbation; /* of where pages and stacks lie, or 0 */
    uint64_t cores;
    uint64_t clock_hz;
    uint64_t argument_count;
    uint64_t arguments_size;
    uint64_t file_count;
    struct twz_boot_file files[];
};

_Static_assert(sizeof(struct twz_boot) == 96 && sizeof(struct twz_boot_file) == 64, "layout");

#endif
