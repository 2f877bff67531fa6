/* Loads programs and modules. */
#include "elf.h"

#include <twz/abi/module.h>
#include <twz/abi/syscall.h>

#include "../arch/boot_image.h"
#include "../arch/string.h"
#include "pages.h"

#define ELF_IDENTITY "\177ELF\2\1" /* 64-bit, little-endian */
#define MACHINE_X86_64 62
#define SEGMENT_LOAD 1
#define SEGMENT_EXECUTE 1
#define SEGMENT_WRITE 2
#define SECTION_RELA 4
#define RELOCATION_RELATIVE 8

struct header {
    char identity[16];
    uint16_t type, machine;
    uint32_t version;
    uint64_t entry, segments, sections;
    uint32_t flags;
    uint16_t size, segment_size, segment_count, section_size, section_count, names;
};

struct segment {
    uint32_t type, flags;
    uint64_t offset, address, physical, file_size, size, alignment;
};

struct section {
    uint32_t name, type;
    uint64_t flags, address, offset, size, unused[3];
};

struct relocation {
    uint64_t address, type, addend;
};

static bool within(uint64_t start, uint64_t size, uint64_t limit)
{
    return start <= limit && size <= limit - start;
}

static bool valid(const char *data, uint64_t size, bool module)
{
    const struct header *header = (const struct header *)data;
    if (size < sizeof *header || memcmp(data, ELF_IDENTITY, sizeof ELF_IDENTITY - 1) != 0 ||
        header->machine != MACHINE_X86_64 ||
        !within(header->segments, header->segment_count * sizeof(struct segment), size) ||
        !within(header->sections, header->section_count * sizeof(struct section), size))
        return false;
    const struct segment *segments = (const struct segment *)(data + header->segments);
    uint64_t slot = module ? 0 : header->entry & -TWZ_SLOT_SIZE;
    uint64_t free_from = slot + TWZ_NULL_PAGE_SIZE;
    bool has_entries = false;
    for (const struct segment *s = segments; s < segments + header->segment_count; s++) {
        if (s->type != SEGMENT_LOAD || s->size == 0)
            continue;
        /* Segments that shared a page would share its rights. */
        if (s->address < free_from || !within(s->address - slot, s->size, TWZ_SLOT_SIZE) ||
            s->file_size > s->size || !within(s->offset, s->file_size, size))
            return false;
        free_from = page_up(s->address + s->size);
        has_entries |= (s->flags & TWZ_SEGMENT_ENTRIES) != 0;
    }
    return has_entries == module;
}

static bool load_segment(const struct twz_boot_file *file, const struct segment *segment,
                         struct object *object, bool module)
{
    uint64_t start = segment->address % TWZ_SLOT_SIZE;
    /* A program's zero-filled pages can wait for their first touch. */
    uint64_t size = module ? segment->size : segment->file_size;
    for (uint64_t done = 0, room = 0; done < size; done += room) {
        room = TWZ_PAGE_SIZE - (start + done) % TWZ_PAGE_SIZE;
        uint64_t left = done < segment->file_size ? segment->file_size - done : 0;
        uint64_t source = TWZ_BOOT_ADDRESS + file->offset + segment->offset + done;
        if (!module && (segment->flags & SEGMENT_WRITE) == 0 && room == TWZ_PAGE_SIZE &&
            left >= room && source % TWZ_PAGE_SIZE == 0) {
            if (!page_share(object, start + done, source))
                return false;
            continue;
        }
        void *place = page_reach(object, start + done, true);
        if (place == NULL)
            return false;
        memcpy(place, direct(source), left < room ? left : room);
    }

    uint64_t first = start & -TWZ_PAGE_SIZE;
    uint64_t end = page_up(start + size);
    unsigned rights = TWZ_READ | (segment->flags & SEGMENT_WRITE ? TWZ_WRITE : 0) |
                      (segment->flags & SEGMENT_EXECUTE ? TWZ_EXEC : 0);
    if (pages_protect(object, first, end - first, rights) != 0)
        return false;
    for (uint64_t page = first; module && page < end; page += TWZ_PAGE_SIZE) {
        uint64_t *leaf = page_entry(object, page, false);
        *leaf = (*leaf & ~PTE_USER) | (segment->flags & TWZ_SEGMENT_ENTRIES ? TWZ_PTE_EP : 0);
    }
    return true;
}

static bool relocate(const struct twz_boot_file *file, const struct section *table,
                     struct object *object, uint64_t base)
{
    if (!within(table->offset, table->size, file->size))
        return false;
    const struct relocation *all = (const void *)(boot_file_data(file) + table->offset);
    uint64_t count = table->size / sizeof *all;
    for (const struct relocation *r = all; r < all + count; r++) {
        if (r->type != RELOCATION_RELATIVE || r->address % 8 != 0 || r->address >= TWZ_SLOT_SIZE)
            return false;
        const uint64_t *leaf = page_entry(object, r->address, false);
        if (leaf == NULL || !(*leaf & PTE_PRESENT))
            return false;
        *(uint64_t *)direct((*leaf & PTE_FRAME) + r->address % TWZ_PAGE_SIZE) = base + r->addend;
    }
    return true;
}

int elf_load(const struct twz_boot_file *file, struct object *object, uint64_t module_base,
             struct loaded *result)
{
    bool module = module_base != 0;
    const char *data = boot_file_data(file);
    if (!valid(data, file->size, module))
        return -TWZ_ENOEXEC;
    const struct header *header = (const struct header *)data;
    result->entry = header->entry;
    const struct segment *segments = (const struct segment *)(data + header->segments);
    for (const struct segment *s = segments; s < segments + header->segment_count; s++) {
        if (s->type != SEGMENT_LOAD || s->size == 0)
            continue;
        if (!load_segment(file, s, object, module))
            return -TWZ_ENOMEM;
        if (s->flags & TWZ_SEGMENT_ENTRIES)
            result->ep_offset = s->address;
    }
    const struct section *sections = (const struct section *)(data + header->sections);
    for (const struct section *s = sections; module && s < sections + header->section_count; s++)
        if (s->type == SECTION_RELA && !relocate(file, s, object, module_base))
            return -TWZ_ENOEXEC;
    return 0;
}
