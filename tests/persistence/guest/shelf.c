/* shelf COMMAND ...: small objects for `twzsim image` to list and copy.
 *   make N     "shelf" points to N and N + 1 by ID, to N + 2 by a retargeted entry, to N + 3 by
 * path show       prints what those pointers lead to cat PATH   prints the string in that object
 *   twin A B   binds the path B to a copy of A that shares its pages
 *   context    creates a persistent security context
 *   churn N    creates N objects and deletes two in three, which leaves the free lists ragged */
#include <twz/twz.h>

struct shelf {
    twz_ptr items[4];
    char path[16];
};

static twz_id id_of(const void *address)
{
    twz_id id;
    TWZ_CHECK(twz_obj_id(address, &id) == 0);
    return id;
}

static long *item(long value)
{
    long *base = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(base != NULL);
    *base = value;
    return base;
}

static void make(struct shelf *shelf, long first)
{
    long *replaced = item(-1);
    TWZ_CHECK(twz_ptr_store(&shelf->items[0], item(first), TWZ_READ) == 0);
    TWZ_CHECK(twz_ptr_store(&shelf->items[1], item(first + 1), TWZ_RW) == 0);
    TWZ_CHECK(twz_ptr_store(&shelf->items[2], replaced, TWZ_READ) == 0);
    TWZ_CHECK(twz_fot_retarget(shelf, 3, id_of(item(first + 2)), TWZ_READ) == 0);
    TWZ_CHECK(twz_obj_tie(id_of(replaced), id_of(shelf)) == 0);
    memcpy(shelf->path, "/named/item", sizeof "/named/item");
    TWZ_CHECK(twz_name_bind(shelf->path, id_of(item(first + 3))) == 0);
    long index = twz_fot_add_name(shelf, shelf->path, 0, TWZ_READ);
    TWZ_CHECK(index > 0);
    shelf->items[3] = twz_ptr_make(index, TWZ_NULL_PAGE_SIZE);
}

static void churn(long count)
{
    twz_id ids[count];
    for (long i = 0; i < count; i++) {
        long *base = item(i);
        base[i % 5 << 15] = i;
        ids[i] = id_of(base);
        twz_obj_unmap(base);
    }
    for (long i = 0; i < count; i++)
        TWZ_CHECK(i % 3 == 0 || twz_obj_delete(ids[i], 0) == 0);
}

int main(int argc, char **argv)
{
    TWZ_CHECK(argc > 1);
    twz_id id, copy;
    if (strcmp(argv[1], "make") == 0) {
        make(twz_obj_open("shelf", TWZ_RW | TWZ_PERSISTENT), atol(argv[2]));
    } else if (strcmp(argv[1], "show") == 0) {
        const struct shelf *shelf = twz_obj_map(twz_id_from_name("shelf"), TWZ_READ);
        for (int i = 0; i < 4; i++)
            twz_printf("%ld ", *(const long *)twz_ptr_load(&shelf->items[i]));
    } else if (strcmp(argv[1], "cat") == 0) {
        TWZ_CHECK(twz_name_resolve(argv[2], &id) == 0);
        twz_printf("%s", (const char *)twz_obj_map(id, TWZ_READ));
    } else if (strcmp(argv[1], "twin") == 0) {
        TWZ_CHECK(twz_name_resolve(argv[2], &id) == 0);
        TWZ_CHECK(twz_obj_copy(&copy, TWZ_RW | TWZ_PERSISTENT, id) == 0);
        TWZ_CHECK(twz_name_bind(argv[3], copy) == 0);
    } else if (strcmp(argv[1], "context") == 0) {
        TWZ_CHECK(twz_context_create(&id, TWZ_PERSISTENT) == 0);
    } else {
        churn(atol(argv[2]));
    }
    return 0;
}
