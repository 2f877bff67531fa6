#ifndef KERNEL_CPU_H
#define KERNEL_CPU_H

void cpu_init(unsigned core);
/* The running thread's TWZ_FP_ exceptions that are raised and not masked */
unsigned unmasked_x87_exceptions(void);
unsigned unmasked_sse_exceptions(void);

#endif
