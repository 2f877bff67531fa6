/* For power cuts: what the store keeps outside its journal. That is the count of boots, which new
 * IDs come from, a context's grants, and fallocate's promises. */
#include <errno.h>
#include <fcntl.h>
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

int main(int argc, char **argv)
{
    twz_id first = {0};
    TWZ_CHECK(twz_obj_create(&first, TWZ_RW | TWZ_PRIVATE) == 0);
    ledger = twz_obj_open("ledger", TWZ_RW | TWZ_PERSISTENT);
    if (argc > 1) {
        TWZ_CHECK(ledger->stage < CREATED || first.high != ledger->first.high);
        if (ledger->stage >= PROMISED)
            TWZ_CHECK(posix_fallocate(creat("/nvm/other", 0600), 0, ledger->promised) == ENOSPC);
        TWZ_CHECK(ledger->stage < GRANTED || has_right_to_first());
        return 0;
    }
    ledger->first = first;
    reach(CREATED);
    TWZ_CHECK(twz_context_create(&ledger->context, TWZ_PERSISTENT) == 0);
    TWZ_CHECK(twz_context_grant(ledger->context, first, TWZ_READ) == 0);
    reach(GRANTED);
    struct statvfs room;
    TWZ_CHECK(statvfs("/nvm", &room) == 0);
    ledger->promised = (long)(room.f_bavail / 4 * 3 * room.f_bsize);
    TWZ_CHECK(posix_fallocate(creat("/nvm/kept", 0600), 0, ledger->promised) == 0);
    reach(PROMISED);
    return 0;
}
