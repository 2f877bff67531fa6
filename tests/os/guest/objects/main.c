/* Copies, lifetimes, ties and moves */
#include "../../../lib/os.h"

static const unsigned memories[] = {TWZ_VOLATILE, TWZ_PERSISTENT};

static uint64_t free_pages(unsigned memory)
{
    return memory == TWZ_VOLATILE ? twz_info().dram_pages_free : twz_info().nvm_pages_free;
}

static volatile uint64_t *copy_of(const volatile void *source, unsigned flags)
{
    twz_id id;
    OK(twz_obj_copy(&id, flags, id_of(source)));
    return twz_obj_map(id, flags & TWZ_RIGHTS);
}

CASE(a_copy_is_independent_in_any_two_memories)
{
    for (unsigned i = 0; i < 4; i++) {
        volatile uint64_t *source = new_object(TWZ_RW | memories[i / 2]);
        source[0] = 1;
        source[PAGE_WORDS] = 2;
        volatile uint64_t *copy = copy_of(source, TWZ_RW | memories[i % 2]);
        TWZ_CHECK(copy[0] == 1 && copy[PAGE_WORDS] == 2);
        source[0] = 3;
        copy[PAGE_WORDS + 1] = 4;
        TWZ_CHECK(copy[0] == 1 && source[0] == 3);
        TWZ_CHECK(copy[PAGE_WORDS] == 2 && source[PAGE_WORDS + 1] == 0);
        destroy(source);
        copy[1] = 5;
        TWZ_CHECK(copy[0] == 1);
        destroy(copy);
    }
}

CASE(a_copy_shares_pages_until_they_are_written)
{
    for (unsigned i = 0; i < 2; i++) {
        volatile uint64_t *source = new_object(TWZ_RW | memories[i]);
        for (unsigned page = 0; page < 6; page++)
            source[page * PAGE_WORDS] = page;
        uint64_t before = free_pages(memories[i]);
        volatile uint64_t *copy = copy_of(source, TWZ_RW | memories[i]);
        TWZ_CHECK(copy[5 * PAGE_WORDS] == 5 && before - free_pages(memories[i]) <= 3);
        before = free_pages(memories[i]);
        copy[0] = 7;
        source[0] = 8; /* now the only user of the old frame */
        TWZ_CHECK(before - free_pages(memories[i]) == 1);
        destroy(source);
        destroy(copy);
    }
    TWZ_CHECK(twz_info().nvm_pages_free == twz_info().nvm_pages);
}

CASE(a_deleted_object_lasts_while_it_is_mapped)
{
    volatile uint64_t *data = new_object(TWZ_RW | TWZ_VOLATILE);
    twz_id id = id_of(data);
    *data = 9;
    OK(twz_obj_delete(id, 0));
    volatile uint64_t *again = twz_obj_map(id, TWZ_READ);
    TWZ_CHECK(*again == 9);
    unmap(data);
    TWZ_CHECK(exists(id) && *again == 9);
    unmap(again);
    TWZ_CHECK(!exists(id) && twz_obj_delete(id, 0) == -TWZ_ENOENT);
}

CASE(a_hidden_object_takes_no_new_mappings)
{
    volatile uint64_t *data = twz_obj_open("hidden", TWZ_RW);
    twz_id id = id_of(data);
    *data = 9;
    OK(twz_obj_delete(id, TWZ_HIDDEN));
    data[PAGE_WORDS] = 10;
    volatile uint64_t *again = twz_obj_map(id, TWZ_READ);
    TWZ_CHECK(*data == 9 && cause_of(again, false) == TWZ_CAUSE_NO_OBJECT);
    OK(twz_obj_create(&id, TWZ_RW | TWZ_VOLATILE | TWZ_CHOSEN_ID));
    TWZ_CHECK(*again == 0 && *data == 9);
    unmap(data);
    destroy(again);
    TWZ_CHECK(twz_info().nvm_pages_free == twz_info().nvm_pages);
}

CASE(a_tie_keeps_an_object_until_its_holder_goes)
{
    twz_id ids[4];
    for (unsigned i = 0; i < 4; i++)
        OK(twz_obj_create(&ids[i], TWZ_RW | memories[i / 2]));
    for (unsigned i = 0; i < 3; i++) {
        OK(twz_obj_tie(ids[i], ids[i + 1]));
        OK(twz_obj_delete(ids[i], 0));
    }
    TWZ_CHECK(twz_obj_tie(ids[3], ids[0]) == -TWZ_ELOOP &&
              twz_obj_tie(ids[0], ids[0]) == -TWZ_ELOOP);
    TWZ_CHECK(exists(ids[0]) && twz_obj_untie(ids[0], ids[2]) == -TWZ_ENOENT);
    OK(twz_obj_untie(ids[0], ids[1]));
    TWZ_CHECK(!exists(ids[0]) && exists(ids[1]));
    OK(twz_obj_delete(ids[3], 0));
    TWZ_CHECK(!exists(ids[1]) && !exists(ids[2]) && !exists(ids[3]));
    TWZ_CHECK(twz_info().nvm_pages_free == twz_info().nvm_pages);
}

CASE(an_object_moves_under_its_mappings)
{
    volatile uint64_t *data = new_object(TWZ_RW | TWZ_VOLATILE);
    *data = 1;
    for (unsigned i = 0; i < 2; i++) {
        const char *region = i == 0 ? "moved-to-nvm" : "moved-to-dram";
        OK(twz_obj_move(id_of(data), memories[1 - i]));
        struct twz_object_info info;
        OK(twz_obj_info(id_of(data), &info));
        TWZ_CHECK((info.flags & TWZ_VOLATILE) == memories[1 - i] && info.pages == 1);
        TWZ_CHECK(*data == 1 + i);
        twz_region_begin(region);
        ++*data;
        twz_persist(data, sizeof *data);
        twz_region_end(region);
    }
    TWZ_CHECK(twz_info().nvm_pages_free == twz_info().nvm_pages);
    destroy(data);
}

CASE(pages_are_protected_copied_and_discarded)
{
    for (unsigned i = 0; i < 2; i++) {
        volatile uint64_t *data = new_object(TWZ_RW | memories[i]);
        data[0] = 5;
        OK(twz_obj_protect(pages(data, 0, 1), TWZ_READ));
        OK(twz_obj_protect(pages(data, 1, 1), 0));
        OK(twz_obj_copy_range(pages(data, 2, 2), id_of(data), TWZ_PAGE_SIZE));
        for (volatile uint64_t *at = data; at <= data + 2 * PAGE_WORDS; at += 2 * PAGE_WORDS) {
            TWZ_CHECK(*at == 5 && cause_of(at, true) == TWZ_CAUSE_DENIED);
            TWZ_CHECK(cause_of(at + PAGE_WORDS, false) == TWZ_CAUSE_DENIED);
        }
        TWZ_CHECK(twz_obj_copy_range(pages(data, 1, 2), id_of(data), TWZ_PAGE_SIZE) == -TWZ_EINVAL);
        OK(twz_obj_protect(pages(data, 2, 1), TWZ_RW));
        data[2 * PAGE_WORDS] = 6;
        TWZ_CHECK(data[0] == 5);
        OK(twz_obj_discard(pages(data, 0, 2)));
        TWZ_CHECK(data[0] == 0 && cause_of(data, true) == TWZ_CAUSE_NONE &&
                  data[2 * PAGE_WORDS] == 6);
        destroy(data);
    }
}

CASE(freeing_gives_all_memory_back)
{
    for (unsigned i = 0; i < TWZ_VIEW_BUCKETS; i += TWZ_PAGE_SIZE / 4)
        TWZ_CHECK(cause_of(&TWZ_VIEW->buckets[i], false) ==
                  TWZ_CAUSE_NONE); /* new IDs may hash here */
    uint64_t before = twz_info().dram_pages_free;
    a_copy_is_independent_in_any_two_memories();
    TWZ_CHECK(twz_info().dram_pages_free == before && twz_info().objects == 4);
}
