/* A new program's stack: its arguments, its environment and what the loader is told. */
#include "launch.h"

#define RANDOM_SIZE 16
#define PLATFORM "x86_64"
/* The arguments' text lies above the stack, and starts within a page so that a short list takes no
 * page of its own. */
#define STACK_TOP (TWZ_SLOT_SIZE - ARGUMENT_LIMIT - TWZ_PAGE_SIZE / 4)
#define STACK_SLOT_START (TWZ_SLOT_STACK * TWZ_SLOT_SIZE)
#define SCRATCH_START (SLOT_SCRATCH * TWZ_SLOT_SIZE)

SHARED uint64_t stack_gap;

/* Text goes upwards from STACK_TOP, through the scratch slot. */
static long push_text(char **top, const char *text)
{
    long length =
        copy_text(*top, text, SCRATCH_START + STACK_TOP + ARGUMENT_LIMIT - (uintptr_t)*top);
    *top += TRY(length == -ENAMETOOLONG ? -E2BIG : length == -ENOSPC ? -ENOMEM : length) + 1;
    return 0;
}

/* Gives their number. */
static long push_texts(char **top, char *const *list, size_t skipped)
{
    size_t count = 0;
    for (uintptr_t text; list != NULL; count++) {
        GET(text, (const void *)&list[count]);
        if (text == 0)
            break;
        if (count >= skipped)
            TRY(push_text(top, (const char *)text));
    }
    return (long)(count - least(count, skipped));
}

static uintptr_t final_address(const void *scratch)
{
    return (uintptr_t)scratch - SCRATCH_START + STACK_SLOT_START;
}

long build_stack(struct launch *launch)
{
    char *text = (char *)(SCRATCH_START + STACK_TOP), *top = text;
    size_t arguments = launch->prefix_count;
    launch->command = final_address(top);
    for (size_t n = arguments; n-- > 0;)
        TRY(push_text(&top, launch->prefix[n]));
    arguments += TRY(push_texts(&top, launch->arguments, arguments != 0));
    if (arguments == 0) /* Linux lets no program start without one. */
        arguments = 1 + TRY(push_text(&top, ""));
    launch->environment_start = final_address(top);
    size_t variables = TRY(push_texts(&top, launch->environment, 0));
    launch->environment_end = final_address(top);
    const char *path = top;
    TRY(push_text(&top, launch->path));
    const char *platform = top;
    TRY(push_text(&top, PLATFORM));
    if ((uintptr_t)top + RANDOM_SIZE > SCRATCH_START + STACK_TOP + ARGUMENT_LIMIT)
        return -E2BIG;
    const uint64_t random[RANDOM_SIZE / sizeof(uint64_t)] = {random_word(), random_word()};
    PUT(top, random);

    const struct image *program = &launch->program;
    const uint32_t *users = this_thread()->task->identity.users;
    const uint32_t *groups = this_thread()->task->identity.groups;
    const Elf64_auxv_t facts[] = {
        {AT_PHDR, {program->headers_address}},
        {AT_PHENT, {sizeof(Elf64_Phdr)}},
        {AT_PHNUM, {program->header.e_phnum}},
        {AT_ENTRY, {program->bias + program->header.e_entry}},
        {AT_BASE, {launch->interpreter.bias}},
        {AT_PAGESZ, {TWZ_PAGE_SIZE}},
        {AT_CLKTCK, {100}},
        {AT_RANDOM, {final_address(top)}},
        {AT_EXECFN, {final_address(path)}},
        {AT_PLATFORM, {final_address(platform)}},
        {AT_UID, {users[TWZ_REAL]}},
        {AT_EUID, {users[TWZ_EFFECTIVE]}},
        {AT_GID, {groups[TWZ_REAL]}},
        {AT_EGID, {groups[TWZ_EFFECTIVE]}},
        {AT_SECURE,
         {users[TWZ_REAL] != users[TWZ_EFFECTIVE] || groups[TWZ_REAL] != groups[TWZ_EFFECTIVE]}},
        {AT_NULL, {0}},
    };
    size_t size = (arguments + variables + 3) * sizeof(uint64_t) + sizeof facts;
    if (size > ARGUMENT_LIMIT)
        return -E2BIG;
    uint64_t *word = (uint64_t *)(((uintptr_t)text - stack_gap - size) & -16UL);
    TRY(clear(word, size));
    launch->stack_pointer = final_address(word);
    *word++ = arguments;
    for (size_t n = 0; n < arguments + variables; n++) {
        word[n + (n >= arguments)] = final_address(text);
        text += strlen(text) + 1;
    }
    return PUT(word + arguments + variables + 2, facts);
}
