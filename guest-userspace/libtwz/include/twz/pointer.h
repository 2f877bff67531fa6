/* Invariant pointers: the same value in every view and after every reboot.
 * twz_ptr_lea uses fotlea if TWZ_HARDWARE_POINTERS is defined (guest.pointers sets it). */
#ifndef TWZ_POINTER_H
#define TWZ_POINTER_H

#include <stddef.h>
#include <twz/abi/view.h>
#include <twz/intrinsics.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t twz_ptr;

#define TWZ_LIKELY(condition) __builtin_expect(!!(condition), 1)

static inline twz_ptr twz_ptr_make(uint64_t fot_index, uint64_t offset)
{
    return fot_index << TWZ_PTR_INDEX_SHIFT | offset;
}

/* A cached translation is one word, so that it changes atomically: the target's base in place,
 * XORed with a tag of the pointer's top 17 bits, a valid bit and the holder's slot. The line that
 * it sits in implies the other 7 bits of the FOT index. */
#define TWZ_TRANSLATION_VALID (1UL << 17)
#define TWZ_TRANSLATION_BASE ((1UL << 47) - TWZ_SLOT_SIZE)

static inline uint64_t *twz_translation_line(const void *holder, twz_ptr pointer)
{
    uint64_t slot = (uintptr_t)holder >> TWZ_SLOT_SHIFT;
    return &TWZ_VIEW
                ->translations[((pointer >> TWZ_PTR_INDEX_SHIFT) + slot * 73) % TWZ_TRANSLATIONS];
}

static inline uint64_t twz_translation_tag(const void *holder, twz_ptr pointer)
{
    return (pointer & ~0UL << 47) | TWZ_TRANSLATION_VALID | (uintptr_t)holder >> TWZ_SLOT_SHIFT;
}

void *twz_ptr_software_miss(const void *holder, twz_ptr pointer);
void *twz_ptr_hardware_miss(const void *holder, twz_ptr pointer);
int twz_ptr_store_foreign(twz_ptr *place, const void *target, unsigned rights);

static inline void *twz_ptr_lea_software(const void *holder, twz_ptr pointer)
{
    if (TWZ_LIKELY(pointer - 1 < TWZ_SLOT_SIZE - 1))
        return (void *)(((uintptr_t)holder & -TWZ_SLOT_SIZE) | pointer);
    uint64_t line = __atomic_load_n(twz_translation_line(holder, pointer), __ATOMIC_RELAXED);
    uint64_t base = line ^ twz_translation_tag(holder, pointer);
    if (TWZ_LIKELY(((base & ~TWZ_TRANSLATION_BASE) | (pointer & TWZ_PTR_EXCESS_MASK)) == 0))
        return (void *)(base | (pointer & (TWZ_SLOT_SIZE - 1)));
    return pointer == 0 ? NULL : twz_ptr_software_miss(holder, pointer);
}

/* The same without the first branch, for links that are local or foreign unpredictably */
static inline void *twz_ptr_lea_mixed(const void *holder, twz_ptr pointer)
{
    uint64_t line = __atomic_load_n(twz_translation_line(holder, pointer), __ATOMIC_RELAXED);
    uint64_t base = line ^ twz_translation_tag(holder, pointer);
    __asm__("cmp %2, %1; cmovb %3, %0"
            : "+r"(base)
            : "r"(pointer - 1), "i"(TWZ_SLOT_SIZE - 1), "r"((uintptr_t)holder & -TWZ_SLOT_SIZE)
            : "cc");
    if (TWZ_LIKELY(((base & ~TWZ_TRANSLATION_BASE) | (pointer & TWZ_PTR_EXCESS_MASK)) == 0))
        return (void *)(base | (pointer & (TWZ_SLOT_SIZE - 1)));
    return pointer == 0 ? NULL : twz_ptr_software_miss(holder, pointer);
}

static inline void *twz_ptr_lea_hardware(const void *holder, twz_ptr pointer)
{
    if (TWZ_LIKELY(twz_fotlea(&pointer, holder)))
        return (void *)pointer;
    return twz_ptr_hardware_miss(holder, pointer);
}

/* The address that `pointer` means in the object that holds `holder`, mapping the target if need
 * be. NULL for a null pointer, and with twz_errno set for one that cannot be resolved. */
static inline void *twz_ptr_lea(const void *holder, twz_ptr pointer)
{
#ifdef TWZ_HARDWARE_POINTERS
    return twz_ptr_lea_hardware(holder, pointer);
#else
    return twz_ptr_lea_software(holder, pointer);
#endif
}

static inline void *twz_ptr_load(const twz_ptr *place)
{
    return twz_ptr_lea(place, *place);
}

/* Makes *place point to `target`. A new FOT entry is durable first; *place is the caller's to
 * flush. Returns 0, or a negative error with *place unchanged. */
static inline int twz_ptr_store(twz_ptr *place, const void *target, unsigned rights)
{
    if (TWZ_LIKELY(((uintptr_t)place ^ (uintptr_t)target) < TWZ_SLOT_SIZE)) {
        __atomic_store_n(place, (uintptr_t)target & (TWZ_SLOT_SIZE - 1), __ATOMIC_RELEASE);
        return 0;
    }
    return twz_ptr_store_foreign(place, target, rights);
}

#ifdef __cplusplus
}
#endif

#endif
