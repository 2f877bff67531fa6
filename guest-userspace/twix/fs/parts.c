/* A regular file is a row of objects, each with OBJECT_SIZE of its bytes from the base. The later
 * ones are tied to the first, and stay when the file shrinks. */
#include "inode.h"

/* Mappings in lower slots stay, so that opening a file again costs no fault and no shootdown. */
#define FIRST_TRANSIENT_SLOT 2048
/* Programs seldom ask for these, so twix's mapping is not one that a program would unmap. */
#define WINDOW_RIGHTS TWZ_RIGHTS

char *window_open(twz_id object)
{
    return twz_obj_map(object, WINDOW_RIGHTS);
}

bool is_transient(const char *window)
{
    return (uintptr_t)window / TWZ_SLOT_SIZE >= FIRST_TRANSIENT_SLOT;
}

void window_close(const char *window)
{
    if (is_transient(window))
        twz_obj_unmap(window);
}

struct extent first_piece(struct extent extent)
{
    return (struct extent){extent.start,
                           least(extent.end, (extent.start / OBJECT_SIZE + 1) * OBJECT_SIZE)};
}

long part_address(const struct inode *inode, char **window, uint64_t offset)
{
    if (offset < OBJECT_SIZE && *window == NULL)
        *window = window_open(inode->object);
    const char *base = offset < OBJECT_SIZE
                           ? *window
                           : window_open(twz_part_id(inode->object, offset / OBJECT_SIZE));
    return base == NULL ? -ENFILE : (long)(base + offset % OBJECT_SIZE);
}

long parts_make(struct inode *inode, uint64_t size)
{
    const unsigned memory = inode->persistent ? TWZ_PERSISTENT : TWZ_VOLATILE;
    for (uint64_t part = most(1, (inode->size + OBJECT_SIZE - 1) / OBJECT_SIZE);
         part * OBJECT_SIZE < size; part++) {
        twz_id id = twz_part_id(inode->object, part);
        long result = twz_obj_create(&id, TWZ_RIGHTS | TWZ_CHOSEN_ID | TWZ_DELETED | memory);
        if (result == 0)
            result = leave_to(id, inode->object);
        if (result < 0 && result != -TWZ_EEXIST)
            return -ENOSPC;
    }
    return 0;
}

static struct twz_range pages_of(const struct inode *inode, struct extent piece)
{
    return (struct twz_range){twz_part_id(inode->object, piece.start / OBJECT_SIZE),
                              TWZ_NULL_PAGE_SIZE + PAGE_DOWN(piece.start % OBJECT_SIZE),
                              PAGE_UP(piece.end) - PAGE_DOWN(piece.start)};
}

static long promise(const struct inode *inode, uint64_t size, uint64_t span)
{
    for (uint64_t start = 0; start < span; start += OBJECT_SIZE) {
        const uint64_t own = least(size - least(size, start), OBJECT_SIZE);
        const struct twz_range range = pages_of(inode, (struct extent){start, start + own});
        if (twz_syscall(TWZ_SYS_OBJECT_PROMISE, (uintptr_t)&range, 0, 0) < 0 && size >= span)
            return -ENOSPC;
    }
    return 0;
}

long parts_reserve(struct inode *inode, uint64_t size)
{
    const uint64_t span = most(size, inode->reserved);
    if (size == inode->reserved)
        return 0;
    if (promise(inode, size, span) < 0) {
        promise(inode, inode->reserved, span);
        return -ENOSPC;
    }
    inode->reserved = size;
    return 0;
}

long parts_discard(const struct inode *inode, struct extent extent)
{
    EACH_PIECE(piece, extent)
    {
        long result = twz_obj_discard(pages_of(inode, piece));
        if (result < 0) /* The row ends at the first that is missing. */
            return result == -TWZ_ENOENT ? 0 : -ENOSPC;
    }
    return 0;
}

static long survey(struct twz_range range, enum twz_survey question)
{
    return twz_syscall(TWZ_SYS_OBJECT_SURVEY, (uintptr_t)&range, question, 0);
}

uint64_t parts_count(const struct inode *inode, struct extent extent)
{
    uint64_t count = 0;
    EACH_PIECE(piece, extent)
    {
        long found = survey(pages_of(inode, piece), TWZ_SURVEY_COUNT);
        if (found < 0)
            break;
        count += found;
    }
    return count;
}

uint64_t contents_find(const struct inode *inode, struct extent extent, bool with_data)
{
    if (with_data && extent.start < inode->dense)
        return PAGE_DOWN(extent.start);
    extent.start = with_data ? extent.start : most(extent.start, PAGE_UP(inode->dense));
    EACH_PIECE(piece, extent)
    {
        const struct twz_range range = pages_of(inode, piece);
        long found = survey(range, with_data ? TWZ_SURVEY_FIRST_PAGE : TWZ_SURVEY_FIRST_HOLE);
        if (found < 0) /* Reading it will show what is wrong. */
            found = (long)(range.offset + (with_data ? 0 : range.size));
        if ((uint64_t)found < range.offset + range.size)
            return PAGE_DOWN(piece.start) + (found - range.offset);
    }
    return PAGE_UP(extent.end);
}

uint64_t contents_pages(const struct inode *inode)
{
    const uint64_t known = PAGE_UP(most(inode->dense, inode->reserved));
    if (!S_ISREG(inode->mode))
        return 0;
    return known / TWZ_PAGE_SIZE + parts_count(inode, (struct extent){known, inode->size});
}

long contents_copy_pages(const struct inode *inode, uint64_t offset, struct twz_range to)
{
    const uint64_t end = PAGE_UP(least(inode->size, OBJECT_SIZE));
    const char *origin = inode->origin;
    to.size = least(to.size, end - least(offset, end));
    if (to.size == 0)
        return 0;
    if (origin != NULL)
        return twz_obj_copy_range(to, TWZ_VIEW->entries[SLOT_ARCHIVE].id,
                                  (uintptr_t)origin % TWZ_SLOT_SIZE + offset);
    return twz_obj_copy_range(to, inode->object, TWZ_NULL_PAGE_SIZE + offset);
}
