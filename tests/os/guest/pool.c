/* Makes a PMDK pool of 8 GB at the path if there is none, and counts its visits there. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

/* From libpmemobj(7), so that the test needs only the library */
typedef struct {
    uint64_t pool, offset;
} oid;
void *pmemobj_create(const char *path, const char *layout, size_t size, unsigned mode);
void *pmemobj_open(const char *path, const char *layout);
oid pmemobj_root(void *pool, size_t size);
int pmemobj_alloc(void *pool, oid *made, size_t size, uint64_t type, void *fill, void *argument);
void *pmemobj_direct(oid object);
void pmemobj_persist(void *pool, const void *address, size_t size);
const char *pmemobj_errormsg(void);

#define SIZE 8000000000UL
#define LARGE 5000000000UL

int main(int argc, char **argv)
{
    const char *path = argv[argc - 1];
    const int is_new = access(path, F_OK) != 0;
    void *pool = is_new ? pmemobj_create(path, "visits", SIZE, 0600) : pmemobj_open(path, "visits");
    oid *root = pool == NULL ? NULL : pmemobj_direct(pmemobj_root(pool, sizeof *root));
    if (root == NULL || (is_new && pmemobj_alloc(pool, root, LARGE, 0, NULL, NULL) != 0))
        return puts(pmemobj_errormsg());
    long *visits = (long *)((char *)pmemobj_direct(*root) + LARGE) - 1;
    ++*visits;
    pmemobj_persist(pool, visits, sizeof *visits);
    printf("visit %ld\n", *visits);
    return 0; /* with the pool still open */
}
