/* Calls the module directly with senseless operations, handles, pointers and lengths. */
#include "parts.h"

#include <twz/abi/view.h>

#define HANDLES 16

static uint64_t state;
static pfs_handle handles[HANDLES];
static char *arena; /* two pages, a read-only one, and one that is not there */

static uint64_t any_word(void)
{
    static const char *const paths[] = {"", "f", "g", "f/g", "g/..", "../x", "f/f/f/", ".", "//f"};
    static const uint64_t edges[] = {-1UL,
                                     -PAGE,
                                     1UL << 63,
                                     1UL << 39,
                                     1UL << 31,
                                     TWZ_VIEW_SLOTS * TWZ_SLOT_SIZE - 8,
                                     TWZ_FILES_NVM,
                                     TWZ_FILES_MEMORY,
                                     TWZ_PROTECTED_BASE + 2 * PAGE,
                                     TWZ_DIRECT_MAP,
                                     O_RDWR | O_CREAT,
                                     O_RDWR | O_CREAT,
                                     S_IFDIR | 0777,
                                     S_IFLNK,
                                     AT_REMOVEDIR};
    switch (pick(&state, 8)) {
    case 0:
    case 1:
        return edges[pick(&state, sizeof edges / sizeof *edges)];
    case 2:
        return (uintptr_t)paths[pick(&state, sizeof paths / sizeof *paths)];
    case 3:
    case 4:
        return (uintptr_t)arena + pick(&state, 4) * PAGE - pick(&state, 2) * pick(&state, 100) +
               PAGE;
    case 5:
        return pick(&state, 3) * PAGE;
    default:
        return pick(&state, 1 << pick(&state, 14));
    }
}

static pfs_handle any_handle(void)
{
    pfs_handle handle = handles[pick(&state, HANDLES)];
    return pick(&state, 10) == 0 ? handle ^ 1UL << (PFS_OPERATION_BITS + pick(&state, 56)) : handle;
}

/* Half are what the operation expects, or few calls would get past their first check. */
static uint64_t argument(unsigned operation, unsigned place)
{
    const uint64_t buffer = (uintptr_t)arena + PAGE, bytes = pick(&state, 2 * PAGE);
    const uint64_t expected[PFS_OPERATIONS + 2][3] = {
        [PFS_READ] = {buffer, bytes, bytes},
        [PFS_WRITE] = {buffer, bytes, bytes},
        [PFS_LIST] = {buffer, bytes},
        [PFS_RESIZE] = {bytes},
        [PFS_ALLOCATE] = {bytes, bytes},
        [PFS_MAP] = {0, PAGE},
        [PFS_PATH] = {buffer},
        [PFS_RECOVER] = {buffer},
        [PFS_OPEN] = {bytes % 4 == 0 ? O_RDONLY : O_RDWR | O_CREAT, 0777},
        [PFS_STAT] = {buffer},
        [PFS_STATFS] = {buffer},
        [PFS_MAKE] = {bytes % 2 == 0 ? S_IFDIR | 0777 : S_IFLNK, (uintptr_t)"f"},
        [PFS_READ_LINK] = {buffer, bytes},
    };
    return pick(&state, 2) == 0 ? any_word() : expected[operation][place];
}

/* Only the arena is ever offered for writing: the names above are read-only. */
static long call_once(const struct twz_way_in *way, unsigned operation)
{
    static const char *const names[] = {"f", "g", "h", "i", "f/g", "f/f", "g/../f", ""};
    struct pfs_request *request = (void *)(arena + 200);
    const uint64_t a = argument(operation, 0), b = argument(operation, 1);
    if (operation == PFS_MAP && pick(&state, 4) != 0) {
        *(struct pfs_mapping *)request =
            (struct pfs_mapping){.offset = a, .size = b, .writable = pick(&state, 2)};
        return pfs_enter(way, any_handle() | operation, (uintptr_t)request, 0, 0);
    }
    if (operation < PFS_OPEN || pick(&state, 10) == 0)
        return pfs_enter(way, any_handle() | operation, a, b, argument(operation, 2));
    *request = (struct pfs_request){.a = a, .b = b};
    for (int n = 0; n < 2; n++)
        request->paths[n] =
            (struct pfs_path){pick(&state, 4) == 0 ? any_handle() : 0,
                              pick(&state, 4) == 0 ? (char *)any_word() : names[pick(&state, 8)],
                              (char *)any_word(), pick(&state, 2)};
    return pfs_enter(way, operation, (uintptr_t)request, 0, 0);
}

void fuzz(void)
{
    struct twz_way_in way = {0};
    unsigned successes[PFS_OPERATIONS + 2] = {0};
    struct pfs_report before = sweep();
    state = seed << 32;
    arena = (char *)MUST(mmap(NULL, 5 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    memset(arena, 'x', 4 * PAGE);
    CHECK(mprotect(arena + 3 * PAGE, PAGE, PROT_READ) == 0 &&
          mprotect(arena + 4 * PAGE, PAGE, 0) == 0);
    CHECK(pfs_load(&way) == 0);
    for (long n = 0; n < size; n++) {
        unsigned operation = pick(&state, 8) == 0 ? PFS_OPEN : pick(&state, PFS_OPERATIONS + 2);
        if (operation == PFS_RECOVER && pick(&state, 16) != 0)
            continue;
        long result = call_once(&way, operation);
        CHECK(result >= -(PFS_LEAVES + 1));
        successes[operation] += result >= 0;
        if (result > 0 && (operation == PFS_OPEN || operation == PFS_MAP)) {
            pfs_handle *kept = &handles[pick(&state, HANDLES)];
            pfs_enter(&way, *kept | PFS_CLOSE, 0, 0, 0);
            *kept = result;
        }
    }
    for (int n = 0; n < HANDLES; n++) {
        pfs_enter(&way, handles[n] | PFS_CLOSE, 0, 0, 0);
        CHECK(pfs_enter(&way, handles[n] | PFS_SEEK, 0, 0, 0) == -ESTALE);
    }
    unsigned kinds = 0;
    for (int n = 0; n < PFS_OPERATIONS; n++)
        kinds += successes[n] != 0;
    CHECK(kinds >= PFS_OPERATIONS - 3 && successes[PFS_OPERATIONS] == 0);
    remove_below(".");
    struct pfs_report after = sweep_finds_no_strays();
    CHECK(after.files == before.files && after.directories == before.directories &&
          after.rescues == before.rescues);
}
