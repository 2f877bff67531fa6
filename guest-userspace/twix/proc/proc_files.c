/* The file systems of /proc and /sys. An inode is made when its name is first found, and goes with
 * its process. */
#include <dirent.h>
#include <linux/magic.h>

#include "proc.h"

#define CURSOR_SHIFT 32 /* below it is a number, and above it the entry's place */

static SHARED struct inode *made;

void add_bytes(struct text *text, const void *bytes, size_t size)
{
    if (text->size + size > text->room) {
        const size_t room = 2 * (text->size + size);
        char *data = shared_new(room);
        text->is_cut |= data == NULL;
        if (data == NULL)
            return;
        copy(data, text->data, text->size);
        shared_free(text->data, text->room);
        text->data = data;
        text->room = room;
    }
    if (copy(text->data + text->size, bytes, size) == 0)
        text->size += size;
}

void add_text(struct text *text, const char *more)
{
    add_bytes(text, more, strlen(more));
}

void add_digits(struct text *text, uint64_t number, unsigned base, unsigned width, char pad)
{
    char digits[24];
    twz_format(digits, sizeof digits, base == 16 ? "%lx" : "%lu", number);
    for (size_t length = strlen(digits); length < width; length++)
        add_bytes(text, &pad, 1);
    add_text(text, digits);
}

static const struct proc_entry *entry_of(const struct inode *inode)
{
    return inode->proc_entry != NULL      ? inode->proc_entry
           : inode->system == &proc_files ? &proc_root
                                          : &sys_root;
}

static struct subject subject_of(const struct inode *directory, const struct proc_entry *entry,
                                 int number)
{
    if (entry->numbers == NULL)
        return directory->subject;
    return (struct subject){entry->names_process ? number : directory->subject.pid, number};
}

static uint64_t number_of(const struct inode *directory, const struct proc_entry *entry, int number)
{
    const uint64_t place = entry - entry_of(directory)->children + 1;
    return (directory->number * 0x9e3779b97f4a7c15 + ((uint64_t)number << 8 | place)) & INT64_MAX;
}

/* The number in the name, 0 for a plain entry, or an error */
static long match(const struct inode *directory, const struct proc_entry *entry, struct name name)
{
    const size_t length = strlen(entry->name);
    long number = 0;
    if (name.length < length || memcmp(name.text, entry->name, length) != 0 ||
        (name.length > length) != (entry->numbers != NULL))
        return -ENOENT;
    if (entry->numbers == NULL)
        return 0;
    for (size_t n = length; n < name.length; n++) {
        const unsigned digit = name.text[n] - '0';
        if (digit > 9 || number > INT_MAX / 100 || (n > length && number == 0))
            return -ENOENT;
        number = number * 10 + digit;
    }
    return TRY(entry->numbers(directory->subject, number)) == number ? number : -ENOENT;
}

static long inode_for(struct inode *directory, const struct proc_entry *entry, int number,
                      struct inode **found)
{
    struct inode *inode = made;
    while (inode != NULL && inode->number != number_of(directory, entry, number))
        inode = inode->next_cached;
    if (inode == NULL) {
        inode = inode_new(directory->system, entry->mode);
        if (inode == NULL)
            return -ENOMEM;
        inode->number = number_of(directory, entry, number);
        inode->links = 1;
        inode->uses = 0;
        inode->counted = false;
        inode->proc_entry = entry;
        inode->subject = subject_of(directory, entry, number);
        inode->next_cached = made;
        made = inode;
    }
    const struct process *process =
        inode->subject.pid == 0 ? NULL : process_find(inode->subject.pid);
    inode->user = process == NULL ? 0 : leader_of(process)->identity.users[TWZ_EFFECTIVE];
    inode->group = process == NULL ? 0 : leader_of(process)->identity.groups[TWZ_EFFECTIVE];
    *found = inode;
    return 0;
}

static long find(struct inode *directory, struct name name, struct inode **found)
{
    for (const struct proc_entry *each = entry_of(directory)->children; each->name != NULL;
         each++) {
        const long number = match(directory, each, name);
        if (number != -ENOENT)
            return inode_for(directory, each, (int)TRY(number), found);
    }
    return -ENOENT;
}

static long next(struct inode *directory, uint64_t *cursor, struct listing *found)
{
    const struct proc_entry *entries = entry_of(directory)->children;
    for (uint64_t place = 0; entries[place].name != NULL; place++) {
        const struct proc_entry *entry = &entries[place];
        const uint32_t from = place == *cursor >> CURSOR_SHIFT ? (uint32_t)*cursor : 0;
        if (place < *cursor >> CURSOR_SHIFT || (entry->numbers == NULL && from != 0))
            continue;
        const long number = entry->numbers == NULL ? 0 : entry->numbers(directory->subject, from);
        if (number == -ENOENT)
            continue;
        *cursor = (place << CURSOR_SHIFT) + TRY(number) + 1;
        found->number = number_of(directory, entry, (int)number);
        found->type = IFTODT(entry->mode);
        twz_format(found->text, sizeof found->text, entry->numbers == NULL ? "%s" : "%s%ld",
                   entry->name, number);
        return 1;
    }
    return 0;
}

void proc_forget(int pid)
{
    for (struct inode **link = &made, *each; (each = *link) != NULL;) {
        if (each->subject.pid == pid) {
            *link = each->next_cached;
            inode_unlinked(each);
        } else {
            link = &each->next_cached;
        }
    }
}

static long write_text(const struct inode *inode, struct text *text)
{
    const struct proc_entry *entry = inode->proc_entry;
    text->size = text->is_cut = 0;
    if (inode->links == 0)
        return -ESRCH;
    if (entry->write == NULL)
        add_text(text, entry->fixed);
    else
        TRY(entry->write(text, inode->subject));
    return text->is_cut ? -ENOMEM : 0;
}

/* Each read from the start sees the present. */
static long read_text(struct file *file, struct transfer *transfer)
{
    struct text *text = file->text;
    if (file->offset == 0 || text->data == NULL)
        TRY(write_text(file->inode, text));
    const size_t start = least(file->offset, text->size);
    if (text->data == NULL)
        return 0;
    TRY(scatter(transfer, text->data + start, least(text->size - start, transfer->left)));
    file->offset += transfer->done;
    return 0;
}

static long store_text(struct file *file, struct transfer *transfer)
{
    const struct inode *inode = file->inode;
    return inode->links == 0 ? -ESRCH : inode->proc_entry->store(transfer, inode->subject);
}

static void close_text(struct file *file)
{
    shared_free(file->text->data, file->text->room);
    shared_free(file->text, sizeof *file->text);
}

static long open_text(struct file *file)
{
    static const struct file_type type = {read_text, store_text, .close = close_text,
                                          .seeking = SEEKS};
    if (is_writable(file) && file->inode->proc_entry->store == NULL)
        return LACKS("writing below /proc and /sys", EACCES);
    file->text = shared_new(sizeof *file->text);
    if (file->text == NULL)
        return -ENOMEM;
    file->type = &type;
    return 0;
}

static long read_link(struct inode *link, char *out)
{
    struct text text = {0};
    const long result = write_text(link, &text);
    const size_t size = least(text.size, PATH_MAX - 1);
    copy(out, text.data, size);
    out[size] = 0;
    shared_free(text.data, text.room);
    return result;
}

static long follow(struct place *place)
{
    const struct inode *link = place->inode;
    return link->proc_entry->follow == NULL ? 0 : link->proc_entry->follow(place, link->subject);
}

#define OPERATIONS                                                                                 \
    .find = find, .next = next, .open = open_text, .read_link = read_link, .follow = follow
const struct file_system proc_files = {.number = 3, .magic = PROC_SUPER_MAGIC, OPERATIONS};
const struct file_system sys_files = {.number = 5, .magic = SYSFS_MAGIC, OPERATIONS};
