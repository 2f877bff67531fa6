/* Takes a checkpoint, and then fills the NVM so that the next has no room. */
#include <twz/twz.h>

static volatile uint64_t step = 1;

static bool give_up(struct twz_fault *fault)
{
    TWZ_CHECK(fault->cause == TWZ_CAUSE_NO_MEMORY);
    return false;
}

int main(void)
{
    twz_on_fault(give_up);
    volatile uint64_t *words = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    /* The pages that this writes later get their backups now. */
    for (int n = 0; n < 2; n++, step++) {
        *words = step;
        if (twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) == 1)
            return 1;
    }
    *words = step;
    if (twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) == 1) {
        twz_printf("back at step %lu with %lu\n", step, *words);
        return 0;
    }
    twz_id id;
    for (*words = ++step; step < 3000; step++)
        TWZ_CHECK(twz_obj_create(&id, TWZ_RW | TWZ_VOLATILE) == 0);
    for (int n = 0; n < 3; n++, ++*words)
        TWZ_CHECK(twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) == -TWZ_ENOSPC);
    twz_wait((const uint32_t *)words, *words, twz_now() + twz_info().clock_hz);
    return 1;
}
