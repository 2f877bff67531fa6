/* execve. The new program and stack are built as new objects, so a failure changes nothing. A
 * program's pages are shared with its file until they are written. */
#include <elf.h>
#include <twz/view.h>

#include "../entry/task.h"
#include "../fs/pfs.h"
#include "../memory/memory.h"

#define HEADER_LIMIT 32
#define SCRIPT_LINE 256
#define NULL_GUARD 0x10000UL
#define RANDOM_SIZE 16
/* The arguments' text lies above the stack, and starts within a page so that a short list takes no
 * page of its own. */
#define STACK_TOP (TWZ_SLOT_SIZE - ARGUMENT_LIMIT - TWZ_PAGE_SIZE / 4)
#define STACK_SLOT_START (TWZ_SLOT_STACK * TWZ_SLOT_SIZE)
#define SCRATCH_START (SLOT_SCRATCH * TWZ_SLOT_SIZE)

struct image {
    struct inode *inode;
    uintptr_t bias, end, headers_address;
    Elf64_Ehdr header;
    Elf64_Phdr segments[HEADER_LIMIT];
};

struct launch {
    const char *path;
    char *const *arguments, *const *environment;
    const char *prefix[3]; /* replaces a script's first argument */
    char line[SCRIPT_LINE];
    struct image program, interpreter;
    twz_id program_object, stack_object;
    uintptr_t stack_pointer;
    struct inode *copies[3]; /* of files below /pfs: a script, a program and its interpreter */
    unsigned copy_count;
};

TABLE char executable_path[PATH_MAX];

static long read_at(struct inode *inode, uint64_t offset, void *to, size_t size)
{
    char *window = NULL;
    if (offset > inode->size || size > inode->size - offset)
        return -ENOEXEC;
    return size == 0 ? 0 : contents_read(inode, &window, offset, to, size);
}

static long find_executable(struct launch *launch, const char *given, struct place *place)
{
    int directory = AT_FDCWD;
    const char *path = given;
    place->inode = NULL;
    long result = TRY(ROUTE(resolve(directory, path, 0, place), PFS_OPEN, O_RDONLY, 0,
                            {WAY(directory, path, 0)}, .locked = true));
    if (is_handle(result)) {
        TRY(pfs_copy_executable(result, &launch->copies[launch->copy_count++]));
        place->inode = launch->copies[launch->copy_count - 1];
        place->directory = *given == '/' ? root_directory : working_directory;
        given += *given == '/';
        place->name = (struct name){given, strlen(given)};
    }
    if (place->inode == NULL)
        return -ENOENT;
    return S_ISREG(place->inode->mode) && place->inode->mode & 0111 ? 0 : -EACCES;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* After "#!" come an interpreter and at most one argument, which may hold blanks. */
static long follow_script(struct launch *launch, struct place *place)
{
    char *at = launch->line, *end = at;
    size_t size = least(place->inode->size, SCRIPT_LINE - 1), count = 0;
    TRY(read_at(place->inode, 0, at, size));
    at[size] = 0;
    if (at[0] != '#' || at[1] != '!')
        return 0;
    while (*end != 0 && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = 0;
    for (at += 2; is_blank(*at);)
        at++;
    if (*at == 0)
        return -ENOEXEC;
    launch->prefix[count++] = at;
    while (*at != 0 && !is_blank(*at))
        at++;
    while (is_blank(*at))
        *at++ = 0;
    if (*at != 0)
        launch->prefix[count++] = at;
    launch->prefix[count] = launch->path;
    return find_executable(launch, launch->prefix[0], place);
}

#define EACH_SEGMENT(segment, image, type)                                                         \
    for (const Elf64_Phdr *(segment) = (image)->segments;                                          \
         (segment) < (image)->segments + (image)->header.e_phnum; (segment)++)                     \
        if ((segment)->p_type == (type))

static long read_image(struct image *image, struct inode *inode, uintptr_t base, uintptr_t limit)
{
    const Elf64_Ehdr *header = &image->header;
    TRY(read_at(inode, 0, &image->header, sizeof image->header));
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_X86_64 || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > HEADER_LIMIT)
        return -ENOEXEC;
    TRY(read_at(inode, header->e_phoff, image->segments, header->e_phnum * sizeof(Elf64_Phdr)));
    image->inode = inode;
    image->bias = header->e_type == ET_DYN ? base : 0;
    image->end = image->headers_address = 0;
    EACH_SEGMENT(segment, image, PT_LOAD)
    {
        uintptr_t start = image->bias + segment->p_vaddr;
        if (start < most(NULL_GUARD, image->end) || start > limit ||
            segment->p_memsz > limit - start || segment->p_filesz > segment->p_memsz ||
            (start - segment->p_offset) % TWZ_PAGE_SIZE != 0 || segment->p_offset > inode->size ||
            segment->p_filesz > inode->size - segment->p_offset)
            return -ENOEXEC;
        if (header->e_phoff - segment->p_offset < segment->p_filesz)
            image->headers_address = start + header->e_phoff - segment->p_offset;
        image->end = start + segment->p_memsz;
    }
    return image->end == 0 ? -ENOEXEC : 0;
}

static long read_interpreter(struct launch *launch)
{
    EACH_SEGMENT(segment, &launch->program, PT_INTERP)
    {
        struct place place;
        char path[SCRIPT_LINE] = {0};
        TRY(read_at(launch->program.inode, segment->p_offset, path,
                    least(segment->p_filesz, sizeof path - 1)));
        TRY(find_executable(launch, path, &place));
        return read_image(&launch->interpreter, place.inode, INTERPRETER_BASE, OBJECT_SIZE);
    }
    return 0;
}

static struct twz_range pages_of(twz_id object, uintptr_t start, uint64_t size)
{
    return (struct twz_range){object, PAGE_DOWN(start), PAGE_UP(start + size) - PAGE_DOWN(start)};
}

static long load(const struct image *image, twz_id object)
{
    EACH_SEGMENT(segment, image, PT_LOAD)
    {
        uintptr_t start = image->bias + segment->p_vaddr;
        if (segment->p_filesz != 0 &&
            contents_copy_pages(image->inode, PAGE_DOWN(segment->p_offset),
                                pages_of(object, start, segment->p_filesz)) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Once the image is in the program's slot */
static long finish(const struct image *image, twz_id object)
{
    EACH_SEGMENT(segment, image, PT_LOAD)
    {
        uintptr_t start = image->bias + segment->p_vaddr, end = start + segment->p_filesz;
        if (segment->p_memsz > segment->p_filesz)
            TRY(clear((void *)end, PAGE_UP(end) - end));
        if ((segment->p_flags & PF_W) == 0 && segment->p_memsz != 0)
            TRY(twz_obj_protect(pages_of(object, start, segment->p_memsz),
                                TWZ_READ | (segment->p_flags & PF_X ? TWZ_EXEC : 0)));
    }
    return 0;
}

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

static long build_stack(struct launch *launch)
{
    char *text = (char *)(SCRATCH_START + STACK_TOP), *top = text;
    size_t arguments = 0;
    for (; arguments < 3 && launch->prefix[arguments] != NULL; arguments++)
        TRY(push_text(&top, launch->prefix[arguments]));
    arguments += TRY(push_texts(&top, launch->arguments, arguments != 0));
    size_t variables = TRY(push_texts(&top, launch->environment, 0));
    const char *path = top;
    TRY(push_text(&top, launch->path));
    const uint64_t random[RANDOM_SIZE / sizeof(uint64_t)] = {random_word(), random_word()};
    PUT(top, random);

    const struct image *program = &launch->program;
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
        {AT_UID, {user_id}},
        {AT_EUID, {user_id}},
        {AT_GID, {group_id}},
        {AT_EGID, {group_id}},
        {AT_SECURE, {0}},
        {AT_NULL, {0}},
    };
    size_t size = (arguments + variables + 3) * sizeof(uint64_t) + sizeof facts;
    if (size > ARGUMENT_LIMIT)
        return -E2BIG;
    uint64_t *word = (uint64_t *)(((uintptr_t)text - size) & -16UL);
    TRY(clear(word, size));
    launch->stack_pointer = final_address(word);
    *word++ = arguments;
    for (size_t n = 0; n < arguments + variables; n++) {
        word[n + (n >= arguments)] = final_address(text);
        text += strlen(text) + 1;
    }
    return PUT(word + arguments + variables + 2, facts);
}

static long build(struct launch *launch)
{
    TRY(private_object(TWZ_SLOT_PROGRAM, &launch->program_object));
    TRY(private_object(TWZ_SLOT_STACK, &launch->stack_object));
    TRY(load(&launch->program, launch->program_object));
    TRY(load(&launch->interpreter, launch->program_object));
    twz_view_set(TWZ_VIEW, SLOT_SCRATCH, launch->stack_object, TWZ_RW);
    long result = build_stack(launch);
    twz_view_set(TWZ_VIEW, SLOT_SCRATCH, (twz_id){0}, 0);
    return result == -ENOSPC ? -ENOMEM : result;
}

static long prepare(struct launch *launch)
{
    struct place place;
    TRY(find_executable(launch, launch->path, &place));
    TRY(follow_script(launch, &place));
    TRY(read_image(&launch->program, place.inode, MOVABLE_BASE, INTERPRETER_BASE));
    TRY(read_interpreter(launch));
    char path[PATH_MAX];
    if (path_of(place.directory, place.name, path) < 0)
        path[0] = 0;
    long result = build(launch);
    if (result == 0)
        result = end_other_threads();
    if (result < 0) {
        give_up_object(launch->program_object);
        give_up_object(launch->stack_object);
        return result;
    }
    copy_text(executable_path, path, PATH_MAX);
    const char *name = launch->path;
    for (const char *at = name; *at != 0; at++)
        name = *at == '/' ? at + 1 : name;
    set_process_name(name);
    return 0;
}

static void commit(const struct launch *launch)
{
    struct thread *self = this_thread();
    memory_exec(launch->program_object, launch->stack_object, PAGE_UP(launch->program.end));
    if (finish(&launch->program, launch->program_object) < 0 ||
        finish(&launch->interpreter, launch->program_object) < 0 ||
        twz_obj_protect(range_at(TWZ_NULL_PAGE_SIZE, NULL_GUARD), 0) < 0)
        end_process(SIGBUS);
    this_process->programs_run++;
    stop_borrowing();
    files_exec();
    reset_actions();
    self->clear_tid = NULL;
    self->alternate = (stack_t){0};
    twz_reset_floating_point();
    const struct image *first =
        launch->interpreter.inode != NULL ? &launch->interpreter : &launch->program;
    self->start = (struct twz_registers){.rip = first->bias + first->header.e_entry,
                                         .rsp = launch->stack_pointer};
}

long execute(const char *path, char *const *arguments, char *const *environment)
{
    char own_path[PATH_MAX];
    TRY(copy_text(own_path, path, sizeof own_path));
    struct launch launch = {.path = own_path, .arguments = arguments, .environment = environment};
    {
        LOCKED;
        long result = prepare(&launch);
        if (result == 0)
            commit(&launch);
        for (unsigned n = 0; n < launch.copy_count; n++)
            inode_release(launch.copies[n]);
        TRY(result);
    }
    leave(&this_thread()->start, 0);
}

SYSCALL(execve, const char *path, char *const *arguments, char *const *environment)
{
    return execute(path, arguments, environment);
}
