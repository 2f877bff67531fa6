#include <twz/twz.h>

struct node {
    twz_ptr next;
    long value;
};

#define NODES 100

int main(void)
{
    struct node *even = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    struct node *odd = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(even != NULL && odd != NULL);

    struct node *head = NULL;
    for (long i = 0; i < NODES; i++) {
        struct node *node = &(i % 2 == 0 ? even : odd)[i / 2];
        node->value = i + 1;
        TWZ_CHECK(twz_ptr_store(&node->next, head, TWZ_READ) == 0);
        twz_persist(node, sizeof *node);
        head = node;
    }

    long sum = 0;
    twz_region_begin("walk");
    for (const struct node *node = head; node != NULL; node = twz_ptr_load(&node->next))
        sum += node->value;
    twz_region_end("walk");
    twz_printf("1 + ... + %d = %ld\n", NODES, sum);
    return 0;
}
