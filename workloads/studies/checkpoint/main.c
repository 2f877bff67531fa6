/* A system with as many contexts, views and threads as TreeSLS's default one, nearly all asleep.
 * "idle" only waits for checkpoints. "objects" makes one of each kind of kernel object in every
 * interval, and changes an older one, so that both are saved. */
#include <twz/twz.h>

#define SERVICES 5
#define THREADS_A_SERVICE 5
#define WARM_UP 3
#define PAGES 16

static int sleeper(uint64_t address)
{
    for (const volatile uint32_t *word = (const uint32_t *)address;;)
        twz_wait(word, *word, TWZ_FOREVER);
}

static void start_sleeper(const uint32_t *word)
{
    struct twz_thread thread;
    TWZ_CHECK(twz_thread_spawn(&thread, sleeper, (uintptr_t)word, 0) == 0);
}

/* Maps and touches one more object whenever it is woken. */
static int service(uint64_t address)
{
    static const uint32_t never;
    for (int n = 1; n < THREADS_A_SERVICE; n++)
        start_sleeper(&never);
    for (const volatile uint32_t *word = (const uint32_t *)address;;) {
        twz_wait(word, *word, TWZ_FOREVER);
        volatile char *page = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
        TWZ_CHECK(page != NULL);
        *page = 1;
    }
}

static twz_id start_service(const uint32_t *bell)
{
    twz_id context, state;
    TWZ_CHECK(twz_context_create(&context, TWZ_VOLATILE) == 0);
    TWZ_CHECK(twz_context_attach(context) == 0 && twz_context_switch(context) == 0);
    TWZ_CHECK(twz_view_spawn(service, NULL, (uintptr_t)bell, TWZ_VOLATILE, &state) == 0);
    TWZ_CHECK(twz_context_switch(TWZ_ROOT_CONTEXT) == 0 && twz_context_detach(context) == 0);
    return context;
}

static twz_id new_object(void)
{
    twz_id id;
    volatile char *pages = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    TWZ_CHECK(pages != NULL && twz_obj_id((const void *)pages, &id) == 0);
    for (int n = 0; n < PAGES; n++)
        pages[n * TWZ_PAGE_SIZE] = 1;
    return id;
}

int main(int argc, char **argv)
{
    const bool idle = argc < 2 || memcmp(argv[1], "idle", sizeof "idle") == 0;
    struct twz_checkpoint_info info;
    if (twz_checkpoint_info(&info) != 0 ||
        (!idle && memcmp(argv[1], "objects", sizeof "objects") != 0)) {
        twz_printf("this needs checkpoint.interval, and takes idle or objects\n");
        return 2;
    }
    const uint32_t *bell = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    twz_id context, object = new_object();
    for (int n = 0; n < SERVICES; n++)
        context = start_service(bell);
    for (int n = 0; n < WARM_UP; n++)
        TWZ_CHECK(twz_checkpoint_wait(0) == 0);

    twz_setup_done();
    TWZ_CHECK(twz_checkpoint_wait(0) == 0);
    twz_region_begin("work");
    for (int n = 0; n < 5; n++) {
        if (!idle) {
            twz_id younger = new_object();
            TWZ_CHECK(twz_obj_tie(younger, object) == 0 && twz_obj_tie(younger, context) == 0);
            twz_wake(bell, TWZ_WAKE_ALL);
            start_service(bell);
        }
        TWZ_CHECK(twz_checkpoint_wait(0) >= 0);
    }
    twz_region_end("work");
    return 0;
}
