/* A program without the C library keeps its x87 and SSE state through a fault's handler and, if
 * there are checkpoints, through a power cut. */
#include <twz/checkpoint.h>
#include <twz/twz.h>

#include "unit_state.h"

static struct unit_state in_handler;
static struct twz_fault caught;

static bool same(struct unit_state one, struct unit_state other)
{
    return one.control == other.control && one.status == other.status && one.tags == other.tags &&
           one.mxcsr == other.mxcsr && one.stack == other.stack;
}

static bool disturb(struct twz_fault *fault)
{
    caught = *fault;
    in_handler = take_unit();
    fill_unit(2);
    return true;
}

int main(void)
{
    const struct unit_state initial = {.control = 0x37f, .mxcsr = 0x1f80};
    TWZ_CHECK(same(take_unit(), initial));
    fill_unit(1);
    const struct unit_state filled = take_unit();
    TWZ_CHECK(filled.tags == 0xfe && filled.stack != 0);

    twz_on_fault(disturb);
    fill_unit(1);
    __asm__ volatile("int3" : : : "memory");
    TWZ_CHECK(same(take_unit(), filled));
    TWZ_CHECK(caught.vector == TWZ_VECTOR_BREAKPOINT && same(in_handler, initial));
    twz_on_fault(NULL);

    struct twz_checkpoint_info info;
    if (twz_checkpoint_info(&info) != 0)
        return 0;
    fill_unit(1);
    while (twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) == 0)
        continue;
    TWZ_CHECK(same(take_unit(), filled));
    twz_printf("restored\n");
    return 0;
}
