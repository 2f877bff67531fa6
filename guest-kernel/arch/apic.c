#include "apic.h"

#include "layout.h"
#include "page_table.h"

#define APIC_EOI 0xb0
#define APIC_SPURIOUS 0xf0
#define APIC_COMMAND 0x300
#define APIC_DESTINATION 0x310
#define APIC_TIMER 0x320
#define APIC_INITIAL_COUNT 0x380
#define APIC_DIVIDE 0x3e0
#define SPURIOUS_ENABLE 0x1ff
#define TIMER_PERIODIC 0x20000
#define DIVIDE_BY_ONE 0xb
#define COMMAND_INIT 0x500
#define COMMAND_STARTUP 0x600
#define COMMAND_BUSY 0x1000
#define COMMAND_ASSERT 0x4000

static volatile uint32_t *apic(uint64_t offset)
{
    return direct(APIC_PHYSICAL + offset);
}

void apic_start(uint32_t timer_period)
{
    *apic(APIC_SPURIOUS) = SPURIOUS_ENABLE;
    *apic(APIC_DIVIDE) = DIVIDE_BY_ONE;
    *apic(APIC_TIMER) = TIMER_PERIODIC | VECTOR_TIMER;
    *apic(APIC_INITIAL_COUNT) = timer_period;
}

void apic_eoi(void)
{
    *apic(APIC_EOI) = 0;
}

/* gem5 drops a command that is written while the last one is under way. The fence keeps the look at
 * the status behind that write, and lets the receiver see all earlier stores. */
static void command(unsigned core, uint32_t bits)
{
    __asm__ volatile("mfence" : : : "memory");
    while (*apic(APIC_COMMAND) & COMMAND_BUSY)
        __asm__ volatile("pause");
    *apic(APIC_DESTINATION) = core << 24;
    *apic(APIC_COMMAND) = bits | COMMAND_ASSERT;
}

void apic_send(unsigned core, unsigned vector)
{
    command(core, vector);
}

void apic_send_init(unsigned core)
{
    command(core, COMMAND_INIT);
}

void apic_send_startup(unsigned core, uint64_t physical)
{
    command(core, COMMAND_STARTUP | physical / TWZ_PAGE_SIZE);
}
