/* journal [COUNT] appends entries to a list that survives reboots; journal verify checks it.
 * Entries go round the objects, so every link is a cross-object pointer.
 * An append persists the entry, and only then the head that points to it. */
#include <twz/twz.h>

#define OBJECTS 3

struct entry {
    twz_ptr previous;
    uint64_t number; /* from 1 */
    uint64_t check;
    uint64_t padding[5];
};

static uint64_t check_of(uint64_t number)
{
    return number * 0x9e3779b97f4a7c15;
}

static void *open_object(const char *name)
{
    void *base = twz_obj_open(name, TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(base != NULL);
    return base;
}

static uint64_t verified_length(const twz_ptr *head)
{
    const struct entry *entry = twz_ptr_load(head);
    TWZ_CHECK(entry != NULL || *head == 0);
    uint64_t length = entry == NULL ? 0 : entry->number;
    for (uint64_t number = length; number > 0; number--) {
        TWZ_CHECK(entry != NULL && entry->number == number && entry->check == check_of(number));
        entry = twz_ptr_load(&entry->previous);
    }
    TWZ_CHECK(entry == NULL);
    return length;
}

static void append(twz_ptr *head, uint64_t number)
{
    char name[32];
    struct entry *entries =
        open_object(twz_format(name, sizeof name, "journal.%lu", number % OBJECTS));
    struct entry *entry = &entries[number / OBJECTS];
    entry->number = number;
    entry->check = check_of(number);
    TWZ_CHECK(twz_ptr_store(&entry->previous, twz_ptr_load(head), TWZ_READ) == 0);
    twz_persist(entry, sizeof *entry);
    TWZ_CHECK(twz_ptr_store(head, entry, TWZ_READ) == 0);
    twz_persist(head, sizeof *head);
}

int main(int argc, char **argv)
{
    twz_ptr *head = open_object("journal");
    uint64_t length = verified_length(head);
    long count = argc < 2 ? 10 : strcmp(argv[1], "verify") == 0 ? 0 : atol(argv[1]);
    twz_region_begin("append");
    for (long i = 0; i < count; i++)
        append(head, ++length);
    twz_region_end("append");
    twz_printf("%lu entries\n", verified_length(head));
    return 0;
}
