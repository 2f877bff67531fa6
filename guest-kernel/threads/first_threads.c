#include "first_threads.h"

#include <twz/abi/syscall.h>

#include "../arch/boot_image.h"
#include "../arch/host.h"
#include "../arch/string.h"
#include "../objects/elf.h"
#include "../objects/pages.h"
#include "thread.h"

static void require_memory(bool enough)
{
    if (!enough)
        panic("DRAM is too small for the program");
}

static struct object *create(uint32_t flags)
{
    struct object *object = NULL;
    require_memory(object_prepare(NULL, TWZ_VOLATILE, NULL, &object) == 0);
    object_publish(object, flags | TWZ_VOLATILE);
    object_release(object);
    return object;
}

static void place(struct object *view, uint64_t slot, const struct object *object, uint32_t rights)
{
    struct twz_view_entry *entry =
        view_reach(view, offsetof(struct twz_view, entries) + slot * sizeof *entry);
    require_memory(entry != NULL);
    *entry = (struct twz_view_entry){.id = object->id, .rights = rights};
}

static void push_word(struct object *stack, uint64_t address, uint64_t value)
{
    uint64_t *word = page_reach(stack, address % TWZ_SLOT_SIZE, true);
    require_memory(word != NULL);
    *word = value;
}

/* The System V layout: argc, the argument pointers and NULL, then no environment or vector. */
static uint64_t build_stack(struct object *stack)
{
    const struct twz_boot *boot = boot_image();
    uint64_t strings = (TWZ_SLOT_STACK + 1) * TWZ_SLOT_SIZE - boot->arguments_size;
    uint64_t top = (strings - stack_gap() - (boot->argument_count + 5) * sizeof(uint64_t)) & -16UL;
    for (uint64_t done = 0; done < boot->arguments_size; done += sizeof(uint64_t))
        push_word(stack, strings + done, *(const uint64_t *)(boot_arguments() + done));
    push_word(stack, top, boot->argument_count);
    for (uint64_t i = 1, offset = 0; i <= boot->argument_count; i++) {
        push_word(stack, top + i * sizeof(uint64_t), strings + offset);
        offset += strlen(boot_arguments() + offset) + 1;
    }
    return top;
}

void start_program(void)
{
    struct object *view = create(TWZ_RIGHTS | TWZ_VIEW_OBJECT);
    struct object *stack = create(TWZ_RW);
    struct object *program = create(TWZ_RIGHTS);
    struct loaded loaded = {0};
    int error = elf_load(&boot_image()->files[0], program, 0, &loaded);
    require_memory(error != -TWZ_ENOMEM);
    uint64_t slot = loaded.entry / TWZ_SLOT_SIZE;
    if (error != 0 || slot == TWZ_SLOT_STACK || slot == TWZ_SLOT_VIEW ||
        slot >= TWZ_SLOT_FIRST_FREE)
        panic("the program is no static executable that fits one object");
    place(view, TWZ_SLOT_VIEW, view, TWZ_RW);
    place(view, TWZ_SLOT_STACK, stack, TWZ_RW);
    place(view, slot, program, TWZ_RIGHTS);
    const struct twz_start start = {.registers = {.rip = loaded.entry, .rsp = build_stack(stack)}};
    struct thread *thread;
    require_memory(thread_spawn(view, NULL, &start, false, &thread) == 0);
}

void resume_view(struct object *view)
{
    const struct twz_view_header *header =
        page_peek(view, TWZ_NULL_PAGE_SIZE + offsetof(struct twz_view, header));
    struct object *context = object_find(view->owner);
    bool has_context = twz_id_is_null(view->owner) || (context && context->flags & TWZ_CONTEXT);
    if (header == NULL || header->resume_entry >= USER_LIMIT || !has_context) {
        view_set_resumable(view, false);
        return;
    }
    const struct twz_start start = {.registers = {.rip = header->resume_entry,
                                                  .rsp = header->resume_stack,
                                                  .rdi = header->resume_argument}};
    struct thread *thread;
    if (thread_spawn(view, context, &start, true, &thread) != 0)
        panic("there is no room to resume a persistent view");
    object_delete(thread->state, 0);
}
