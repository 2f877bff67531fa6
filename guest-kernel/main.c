/* Starts the machine. */
#include <twz/m5ops.h>

#include "arch/boot_image.h"
#include "arch/cpu.h"
#include "arch/host.h"
#include "arch/smp.h"
#include "checkpoint/checkpoint.h"
#include "mm/frames.h"
#include "mm/paging.h"
#include "objects/store.h"
#include "threads/first_threads.h"
#include "threads/pacing.h"
#include "threads/scheduler.h"

_Noreturn void kernel_main(void);

static unsigned cores_ready = 1;

static _Noreturn void other_core_main(unsigned core)
{
    cpu_init(core);
    checkpoint_set_clock();
    pacing_start(boot_image()->timer_period);
    __atomic_fetch_add(&cores_ready, 1, __ATOMIC_RELEASE);
    kernel_lock();
    schedule();
}

static void start_other_cores(unsigned count)
{
    core_count = count;
    kernel_lock();
    for (unsigned core = 1; core < count; core++) {
        smp_start(core, (uint64_t)(&cores[core] + 1), other_core_main);
        while (__atomic_load_n(&cores_ready, __ATOMIC_ACQUIRE) <= core)
            __builtin_ia32_pause();
    }
}

void kernel_main(void)
{
    const struct twz_boot *boot = boot_image();
    if (boot->magic != TWZ_BOOT_MAGIC || boot->cores - 1 >= TWZ_MAX_CORES)
        panic("there is no boot image");
    cpu_init(0);
    frames_init(TWZ_BOOT_ADDRESS, TWZ_BOOT_ADDRESS + boot->size, boot->dram_size);
    paging_init(boot->dram_size, boot->nvm_base + boot->nvm_size);
    objects_init(boot->seed);
    store_recover(boot->nvm_base, boot->nvm_size);
    boot_time = store_boot_time();
    bool restored = checkpoint_boot();
    store_settle(resume_view);
    if (!restored)
        start_program();
    pacing_start(checkpointing ? checkpoint_settings.period : boot->timer_period);
    start_other_cores(boot->cores);
    twz_m5_mark(TWZ_M5_BEGIN, TWZ_WORK_PROGRAM);
    schedule();
}
