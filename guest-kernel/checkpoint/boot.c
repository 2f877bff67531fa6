/* The start and the end of a run with checkpoints. */
#include <twz/intrinsics.h>
#include <twz/m5ops.h>

#include "../arch/boot_image.h"
#include "../arch/host.h"
#include "../arch/string.h"
#include "../objects/store.h"
#include "../threads/protected.h"
#include "../threads/scheduler.h"
#include "output.h"
#include "page.h"

bool checkpointing;
struct twz_checkpoint_settings checkpoint_settings;
struct twz_checkpoint_info checkpoint_info;
volatile struct twz_checkpoint_header *header;
struct twz_checkpoint_report report;
uint64_t clock_offset, boot_time;

void send_report(void)
{
    report.version = committed();
    for (uint64_t *moment = &report.began; moment <= &report.ended; moment++)
        *moment -= *moment == 0 ? 0 : clock_offset;
    twz_m5_append(TWZ_STREAM_CHECKPOINTS, &report, sizeof report);
    memset(&report, 0, sizeof report);
}

void checkpoint_set_clock(void)
{
    if (clock_offset != 0)
        twz_wrmsr(TWZ_MSR_TSC_ADJUST, clock_offset);
}

/* Nothing may lead into a chunk that the store has back. */
static void discard(void)
{
    header->root_frames = 0;
    twz_persist(&header->root_frames, sizeof header->root_frames);
    chunks_discard();
}

static void restore_modules(uint64_t count)
{
    for (uint64_t i = 0, entries; i < count && i < MAX_MODULES; i++) {
        const struct twz_boot_file *file = boot_file((const char *)header->module_names[i]);
        if (file == NULL || protected_load(file, &entries) != 0)
            panic("the checkpoint needs a protected module that cannot be loaded");
    }
}

static void restore(const volatile struct twz_checkpoint_globals *globals)
{
    clock_offset = globals->time;
    boot_time = globals->boot_time;
    checkpoint_set_clock();
    report.began = now();
    checkpoint_info.restored = store_boot_count();
    threads_spawned = globals->threads_spawned;
    restore_modules(globals->modules);
    scheduler_admit_listeners();
    restore_tree();
    report.tree_saved = report.pages_saved = now();
    uint64_t since = report.tree_saved;
    output_restore(globals);
    tally(TWZ_SAVED_CONNECTION, true, TWZ_RINGS, &since);
    report.ended = since;
    report.outcome = TWZ_RESTORED;
    describe_pages();
    send_report();
    if (threads_count() == 0)
        panic("the checkpoint's threads all ran in persistent views or contexts that are gone");
}

bool checkpoint_boot(void)
{
    static const char name[sizeof boot_image()->files->name] = TWZ_SETTINGS_FILE;
    const struct twz_boot_file *file = boot_file(name);
    if (file != NULL)
        memcpy(&checkpoint_settings, boot_file_data(file), sizeof checkpoint_settings);
    if (superblock == NULL)
        return false;
    header = nvm_area(TWZ_AREA_CHECKPOINTS);
    if (!nvm_map(nvm_offset((const void *)header), sizeof *header))
        panic("DRAM is too small to index the NVM");
    const volatile struct twz_checkpoint_globals *globals = &header->globals[header->version % 2];
    bool unfinished = header->version != 0 && !globals->ended;
    if (!unfinished && header->chunks != 0)
        discard();
    if (checkpoint_settings.period == 0)
        return false;

    checkpointing = true;
    checkpoint_info.version = header->version;
    if (unfinished) {
        restore(globals);
        return true;
    }
    if (header->version != 0 && checkpoint_settings.same_run) {
        output_restore(globals);
        twz_m5_mark(TWZ_M5_BEGIN, TWZ_WORK_PROGRAM);
        checkpointing = false;
        host_exit(globals->ended);
    }
    header->version = checkpoint_info.version = 0;
    persist(&header->version, sizeof header->version);
    output_restore(NULL);
    return false;
}

/* Other cores may go on writing the frames, but nothing is allocated any more. */
void checkpoint_end(uint64_t status)
{
    if (!checkpointing)
        return;
    commit(TWZ_ENDED | (uint8_t)status);
    output_release();
    discard();
}
