/* Writing a protected module. Its code runs in ring 0 and must trust none of its arguments. */
#ifndef TWZ_MODULE_H
#define TWZ_MODULE_H

#include <twz/abi/syscall.h>
#include <twz/abi/view.h>
#include <twz/protected.h>

/* clang-format off */
/* Entry point `index` is this assembly. The linker fills the rest of the entry pages with nop. */
#define TWZ_RAW_ENTRY(index, assembly)                                                             \
    __asm__(".pushsection .twz.entries, \"ax\"\n"                                                  \
            ".org " TWZ_STRINGIFY(index) " * " TWZ_STRINGIFY(TWZ_ENTRY_SPACING) ", 0x90\n"         \
            "twz_entry_" TWZ_STRINGIFY(index) ":\n" assembly "\n"                                  \
            ".popsection")

/* Entry point `index` calls a global function of up to four integers, and clears the scratch
 * registers that might hold protected data. Declare entries in one file, in rising order. */
#define TWZ_ENTRY(index, function)                                                                 \
    TWZ_RAW_ENTRY(index, "call " #function "\n"                                                    \
                         ".irp name, ecx, edx, esi, edi, r8d, r9d, r10d, r11d\n"                   \
                         "xor %\\name, %\\name\n"                                                  \
                         ".endr\n" TWZ_ASM_PRET)
/* clang-format on */

static inline bool twz_is_user_range(uintptr_t address, uint64_t size)
{
    const uint64_t limit = TWZ_USER_SLOTS * TWZ_SLOT_SIZE;
    return address <= limit && size <= limit - address;
}

/* A system call from protected code */
static inline int64_t twz_gate(int64_t number, uint64_t a, uint64_t b, uint64_t c)
{
    __asm__ volatile("int %4"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "i"(TWZ_GATE_VECTOR)
                     : "memory");
    return number;
}

#endif
