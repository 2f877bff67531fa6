/* execve. The new program and stack are built as new objects, so a failure changes nothing. Set-ID
 * bits count for nothing, as on a file system mounted `nosuid`. */
#include <twz/view.h>

#include "launch.h"

static long copy_from_pfs(struct launch *launch, pfs_handle handle, const char *given,
                          struct inode **found)
{
    char path[PATH_MAX];
    TRY(pfs_copy_executable(handle, &launch->held[launch->held_count++]));
    *found = launch->held[launch->held_count - 1];
    const struct name name = {given, strlen(given)};
    if (*given == '/' || path_of(working_directory, working_handle, name, path) >= 0)
        (*found)->label = shared_text(*given == '/' ? given : path);
    return 0;
}

static long find_executable(struct launch *launch, int directory, const char *given, int flags,
                            struct inode **found)
{
    const char *path = given;
    *found = root_directory;
    const int opening = O_RDONLY | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
    long result = ROUTE(look_up(directory, path, flags, found), PFS_OPEN, opening, 0,
                        {WAY(directory, path, flags)}, .locked = true);
    if (is_handle(TRY(result == -ENXIO ? -EACCES : result)))
        return copy_from_pfs(launch, result, given, found);
    launch->held[launch->held_count++] = inode_hold(*found);
    if (!S_ISREG((*found)->mode) || (*found)->system->open != NULL)
        return S_ISLNK((*found)->mode) ? -ELOOP : -EACCES;
    TRY(permit(*found, X_OK));
    /* Linux counts no writer for a memfd's own descriptor. */
    return (*found)->writers != 0 && (*found)->links != 0 ? -ETXTBSY : 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* After "#!" come an interpreter and at most one argument, which may hold blanks. */
static long read_script_line(struct launch *launch, char *at)
{
    char *end = at;
    while (*end != 0 && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = 0;
    for (at += 2; is_blank(*at);)
        at++;
    if (*at == 0)
        return -ENOEXEC;
    const char *interpreter = at;
    while (*at != 0 && !is_blank(*at))
        at++;
    while (is_blank(*at))
        *at++ = 0;
    if (launch->prefix_count == 0)
        launch->prefix[launch->prefix_count++] = launch->path;
    if (*at != 0)
        launch->prefix[launch->prefix_count++] = at;
    launch->prefix[launch->prefix_count++] = interpreter;
    return 0;
}

static long follow_scripts(struct launch *launch, struct inode **inode)
{
    for (unsigned depth = 0;; depth++) {
        char *line = launch->lines[depth];
        TRY(read_at(*inode, 0, line, least((*inode)->size, SCRIPT_LINE - 1)));
        if (line[0] != '#' || line[1] != '!')
            return 0;
        TRY(depth == SCRIPT_DEPTH ? -ELOOP : read_script_line(launch, line));
        TRY(find_executable(launch, AT_FDCWD, launch->prefix[launch->prefix_count - 1], 0, inode));
    }
}

static long read_interpreter(struct launch *launch)
{
    EACH_SEGMENT(segment, &launch->program, PT_INTERP)
    {
        struct inode *inode;
        char path[PATH_MAX] = {0};
        TRY(read_at(launch->program.inode, segment->p_offset, path,
                    least(segment->p_filesz, sizeof path - 1)));
        TRY(find_executable(launch, AT_FDCWD, path, 0, &inode));
        long result = read_image(&launch->interpreter, inode, INTERPRETER_BASE, OBJECT_SIZE);
        return result == -ENOEXEC ? -ELIBBAD : result;
    }
    return 0;
}

static long build(struct launch *launch)
{
    TRY(arena_new(launch->map, TWZ_SLOT_PROGRAM, &launch->program_object));
    TRY(arena_new(launch->map, TWZ_SLOT_STACK, &launch->stack_object));
    TRY(load_image(&launch->program, launch->program_object));
    TRY(load_image(&launch->interpreter, launch->program_object));
    twz_view_set(TWZ_VIEW, SLOT_SCRATCH, launch->stack_object, TWZ_RW);
    long result = build_stack(launch);
    twz_view_set(TWZ_VIEW, SLOT_SCRATCH, (twz_id){0}, 0);
    return result == -ENOSPC ? -ENOMEM : result;
}

static long prepare(struct launch *launch, int directory, const char *path, int flags)
{
    struct inode *inode;
    TRY(find_executable(launch, directory, path, flags, &inode));
    TRY(follow_scripts(launch, &inode));
    /* The interpreter could not open the script. */
    if (launch->prefix_count != 0 && launch->path != path && descriptors[directory].close_on_exec)
        return -ENOENT;
    TRY(read_image(&launch->program, inode, MOVABLE_BASE, INTERPRETER_BASE));
    TRY(read_interpreter(launch));
    TRY(space_new(&launch->map));
    long result = build(launch);
    if (result == 0)
        result = end_other_threads();
    if (result < 0)
        space_discard(launch->map);
    return result;
}

static long lay_out(const struct launch *launch)
{
    unsigned stack_rights = TWZ_RW;
    EACH_SEGMENT(segment, &launch->program, PT_GNU_STACK)
    {
        stack_rights |= segment->p_flags & PF_X ? TWZ_EXEC : 0;
    }
    TRY(memory_exec(launch->map, launch->program_object, launch->stack_object));
    LAYOUT->heap_start = LAYOUT->heap_end = PAGE_UP(launch->program.end);
    LAYOUT->environment = launch->environment_start;
    LAYOUT->environment_end = launch->environment_end;
    TRY(map_image(&launch->program));
    TRY(map_image(&launch->interpreter));
    TRY(stack_resize());
    return regions_change(LAYOUT->stack_start, STACK_END, TWZ_RIGHTS, stack_rights);
}

static void take_name(const char *path)
{
    char *name = this_thread()->task->name;
    for (const char *at = path; *at != 0; at++)
        path = *at == '/' ? at + 1 : path;
    memset(name, 0, NAME_SIZE);
    copy_text(name, path, NAME_SIZE - 1);
}

static void save_effective_ids(void)
{
    struct twz_identity identity = this_thread()->task->identity;
    for (unsigned role = TWZ_SAVED; role < TWZ_ROLES; role++) {
        identity.users[role] = identity.users[TWZ_EFFECTIVE];
        identity.groups[role] = identity.groups[TWZ_EFFECTIVE];
    }
    if (memcmp(&identity, &this_thread()->task->identity,
               offsetof(struct twz_identity, supplementary)) != 0)
        take_identity(&identity);
}

static void commit(const struct launch *launch)
{
    struct thread *self = this_thread();
    abandon_futexes();
    const long result = lay_out(launch);
    stop_borrowing();
    if (result < 0)
        end_process(SIGBUS);
    set_program(this_process, launch->program.inode, (const char *)launch->command,
                launch->environment_start - launch->command);
    take_name(launch->path);
    this_process->has_executed = true;
    this_process->undumpable = false;
    this_process->programs_run++;
    save_effective_ids();
    files_exec();
    timers_drop(false);
    reset_actions();
    self->clear_tid = NULL;
    self->alternate = (stack_t){0};
    twz_reset_floating_point();
    const struct image *first =
        launch->interpreter.inode != NULL ? &launch->interpreter : &launch->program;
    self->start = (struct twz_registers){.rip = first->bias + first->header.e_entry,
                                         .rsp = launch->stack_pointer};
}

static long run_launch(struct launch *launch, int directory, const char *path, int flags)
{
    LOCKED;
    long result = prepare(launch, directory, path, flags);
    if (result == 0)
        commit(launch);
    for (unsigned n = 0; n < launch->held_count; n++)
        inode_release(launch->held[n]);
    return result;
}

long execute(int directory, const char *path, char *const *arguments, char *const *environment,
             int flags)
{
    char own_path[PATH_MAX], by_descriptor[PATH_MAX];
    TRY(copy_text(own_path, path, sizeof own_path));
    struct launch launch = {.path = own_path, .arguments = arguments, .environment = environment};
    if (directory != AT_FDCWD && own_path[0] != '/')
        launch.path =
            twz_format(by_descriptor, sizeof by_descriptor,
                       own_path[0] == 0 ? "/dev/fd/%d%s" : "/dev/fd/%d/%s", directory, own_path);
    TRY(run_launch(&launch, directory, own_path, flags));
    leave(&this_thread()->start, 0);
}

SYSCALL(execveat, int directory, const char *path, char *const *arguments, char *const *environment,
        int flags)
{
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return -EINVAL;
    return execute(directory, path, arguments, environment, flags);
}

SYSCALL(execve, const char *path, char *const *arguments, char *const *environment)
{
    return execute(AT_FDCWD, path, arguments, environment, 0);
}
