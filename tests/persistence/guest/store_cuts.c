/* For power cuts: what the store keeps outside its journal. That is the count of boots, which new
 * IDs come from, a context's grants, and fallocate's promises. On two cores, a commit also follows
 * the other core's. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/statvfs.h>
#include <twz/twz.h>

static struct {
    enum { NOTHING, CREATED, GRANTED, PROMISED } stage;
    twz_id first, context;
    long promised;
} *ledger;

static void reach(int stage)
{
    ledger->stage = stage;
    twz_persist(ledger, sizeof *ledger);
}

static bool has_right_to_first(void)
{
    struct twz_object_info info;
    TWZ_CHECK(twz_context_attach(ledger->context) == 0 && twz_context_switch(ledger->context) == 0);
    return twz_obj_info(ledger->first, &info) == 0 && info.rights == TWZ_READ;
}

static volatile bool created;

/* It makes no fence afterwards. */
static void *create_elsewhere(void *unused)
{
    created = false; /* nor a page fault */
    TWZ_CHECK(twz_obj_create(&(twz_id){1, 1}, TWZ_RW | TWZ_CHOSEN_ID) == 0);
    for (created = true; created;)
        __builtin_ia32_pause();
    return unused;
}

int main(int argc, char **argv)
{
    twz_id first = {0};
    TWZ_CHECK(twz_obj_create(&first, TWZ_RW | TWZ_PRIVATE) == 0);
    ledger = twz_obj_open("ledger", TWZ_RW | TWZ_PERSISTENT);
    if (argc > 1) {
        TWZ_CHECK(ledger->stage < CREATED || first.high != ledger->first.high);
        if (ledger->stage >= PROMISED)
            TWZ_CHECK(posix_fallocate(creat("/nvm/other", 0600), 0, ledger->promised) == ENOSPC);
        TWZ_CHECK(ledger->stage < GRANTED ||
                  (twz_obj_info((twz_id){1, 1}, &(struct twz_object_info){0}) == 0 &&
                   has_right_to_first()));
        return 0;
    }
    ledger->first = first;
    reach(CREATED);
    TWZ_CHECK(twz_context_create(&ledger->context, TWZ_PERSISTENT) == 0);
    TWZ_CHECK(pthread_create(&(pthread_t){0}, NULL, create_elsewhere, NULL) == 0);
    while (!created)
        __builtin_ia32_pause();
    TWZ_CHECK(twz_context_grant(ledger->context, first, TWZ_READ) == 0);
    reach(GRANTED);
    created = false;
    struct statvfs room;
    TWZ_CHECK(statvfs("/nvm", &room) == 0);
    ledger->promised = (long)(room.f_bavail / 4 * 3 * room.f_bsize);
    TWZ_CHECK(posix_fallocate(creat("/nvm/kept", 0600), 0, ledger->promised) == 0);
    reach(PROMISED);
    return 0;
}
