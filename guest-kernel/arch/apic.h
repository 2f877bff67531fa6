/* The running core's local APIC. A core's number is its APIC ID. Call these with interrupts off. */
#ifndef KERNEL_APIC_H
#define KERNEL_APIC_H

#include <stdint.h>

#define APIC_DIVIDER 16 /* cycles in a tick of its timer */

/* Enables the APIC, and raises VECTOR_TIMER every `timer_period` of its ticks. */
void apic_start(uint32_t timer_period);
void apic_eoi(void);
void apic_send(unsigned core, unsigned vector);
void apic_send_init(unsigned core);
/* `physical` is a page below 1 MiB. A core that already runs ignores this. */
void apic_send_startup(unsigned core, uint64_t physical);

#endif
