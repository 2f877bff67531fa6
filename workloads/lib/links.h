/* The ways that a persistent structure can hold a pointer. Each structure is written once over
 * these, and inlined with a constant form, so the forms differ in nothing else. */
#ifndef LIB_LINKS_H
#define LIB_LINKS_H

#include <twz/pointer.h>

#define INLINE static inline __attribute__((always_inline))

typedef uint64_t link_t; /* 0 is null in every form */

enum form {
    FORM_SOFTWARE,
    FORM_MIXED, /* software, without a branch between local and foreign links */
    FORM_HARDWARE,
    FORM_OFFSET, /* from the start of one mapped file */
    FORM_FILES,  /* a file's number, and an offset in it */
};

#define LINK_FILE_SHIFT 40

struct links {
    enum form form;
    char *base;   /* FORM_OFFSET */
    char **files; /* FORM_FILES: where each is mapped */
};

INLINE void *link_load(struct links links, const link_t *place)
{
    link_t link = *place;
    switch (links.form) {
#ifndef TWZ_LINUX /* which lacks libtwz's slow paths */
    case FORM_SOFTWARE:
        return twz_ptr_lea_software(place, link);
    case FORM_MIXED:
        return twz_ptr_lea_mixed(place, link);
    case FORM_HARDWARE:
        return twz_ptr_lea_hardware(place, link);
#endif
    case FORM_OFFSET:
        return link == 0 ? NULL : links.base + link;
    case FORM_FILES:
        return link == 0 ? NULL
                         : links.files[link >> LINK_FILE_SHIFT] + link % (1UL << LINK_FILE_SHIFT);
    default:
        return NULL;
    }
}

/* `file` is the target's, for FORM_FILES. Returns 0 or a negative error. */
INLINE int link_store(struct links links, link_t *place, const void *target, uint64_t file)
{
    if (links.form != FORM_OFFSET && links.form != FORM_FILES)
        return twz_ptr_store(place, target, TWZ_RW);
    const char *base = links.form == FORM_OFFSET ? links.base : links.files[file];
    file = links.form == FORM_OFFSET ? 0 : file;
    *place = target == NULL ? 0 : file << LINK_FILE_SHIFT | ((const char *)target - base);
    return 0;
}

#endif
