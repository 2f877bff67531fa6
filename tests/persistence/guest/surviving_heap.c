/* A list on <twz/malloc.h>. With `planted`, a node is linked before its text is durable. */
#include <assert.h>
#include <stdio.h>
#include <twz/malloc.h>

struct node {
    struct node *next;
    size_t size;
    char *text;
};

static size_t check(void)
{
    size_t count = 0;
    for (const struct node *node = twz_root(); node != NULL; node = node->next, count++)
        assert(node->text[0] == 'x' && node->text[node->size - 1] == 'x');
    return count;
}

static void add(size_t size, int planted)
{
    char *spoilt = malloc(size);
    memset(spoilt, '?', size);
    __asm__ volatile("" : : "r"(spoilt) : "memory");
    free(spoilt);
    struct node *node = aligned_alloc(TWZ_CACHE_LINE, sizeof *node);
    *node = (struct node){twz_root(), size, calloc(1, size)};
    assert((uintptr_t)node % TWZ_CACHE_LINE == 0 && node->text[size - 1] == 0);
    memset(node->text, 'x', size);
    twz_write_back(node->text, planted ? 1 : size);
    twz_persist(node, sizeof *node);
    twz_set_root(node);
}

int main(int argc, char **argv)
{
    const size_t before = check();
    const size_t sizes[] = {1, 100, 1024, 3000};
    for (size_t n = 0; n < 4; n++) /* also in `verify`, where it must not spoil the old nodes */
        add(sizes[n], argc > 1 && strcmp(argv[1], "planted") == 0);
    assert(check() == before + 4);
    volatile size_t vast = SIZE_MAX / 2;
    void *volatile refused = calloc(vast, 4);
    assert(refused == NULL);
    char *large = realloc(strdup("kept"), 1 << 20);
    assert(strcmp(large, "kept") == 0 && malloc_usable_size(large) >= 1 << 20);
    free(large);
    printf("%zu\n", before);
    return 0;
}
