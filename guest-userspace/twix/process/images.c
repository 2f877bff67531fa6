/* ELF files. A program's pages are put in place at once, shared with its file until they are
 * written, so that starting it takes no fault for each. */
#include "launch.h"

long read_at(struct inode *inode, uint64_t offset, void *to, size_t size)
{
    char *window = NULL;
    if (offset > inode->size || size > inode->size - offset)
        return -ENOEXEC;
    return size == 0 ? 0 : contents_read(inode, &window, offset, to, size);
}

long read_image(struct image *image, struct inode *inode, uintptr_t base, uintptr_t limit)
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
        if (start > limit || segment->p_memsz > limit - start)
            return LACKS("a program that reaches above 896 MiB", ENOMEM);
        if (start < most(LOWEST_ADDRESS, image->end) || segment->p_filesz > segment->p_memsz ||
            (start - segment->p_offset) % TWZ_PAGE_SIZE != 0 || segment->p_offset > inode->size ||
            segment->p_filesz > inode->size - segment->p_offset)
            return -ENOEXEC;
        if (header->e_phoff - segment->p_offset < segment->p_filesz)
            image->headers_address = start + header->e_phoff - segment->p_offset;
        image->end = start + segment->p_memsz;
    }
    return image->end == 0 ? -ENOEXEC : 0;
}

long load_image(const struct image *image, twz_id arena)
{
    if (image->inode != NULL && image->inode->origin == NULL &&
        contents_prepare_mapping(image->inode) < 0)
        return -ENOMEM;
    EACH_SEGMENT(segment, image, PT_LOAD)
    {
        const uintptr_t start = image->bias + segment->p_vaddr;
        const struct twz_range pages = {arena, PAGE_DOWN(start),
                                        PAGE_UP(start + segment->p_filesz) - PAGE_DOWN(start)};
        if (segment->p_filesz != 0 &&
            contents_copy_pages(image->inode, PAGE_DOWN(segment->p_offset), pages) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* A file that is still in the archive needs no object of its own for this. */
static struct twz_region region_of(const struct image *image, const Elf64_Phdr *segment)
{
    const struct inode *inode = image->inode;
    const uintptr_t start = image->bias + segment->p_vaddr;
    const bool is_packed = inode->origin != NULL;
    const unsigned rights = rights_for((segment->p_flags & PF_R ? TWZ_READ : 0) |
                                       (segment->p_flags & PF_W ? TWZ_WRITE : 0) |
                                       (segment->p_flags & PF_X ? TWZ_EXEC : 0));
    return (struct twz_region){
        .start = PAGE_DOWN(start),
        .end = segment->p_filesz == 0 ? PAGE_DOWN(start) : PAGE_UP(start + segment->p_filesz),
        .origin = start - segment->p_offset - (is_packed ? inode->packed : 0),
        .source = is_packed ? object_in(SLOT_ARCHIVE) : inode->object,
        .flags = private_flags(rights) | (is_packed ? REGION_PACKED : TWZ_REGION_FILE),
        .library = reference_to(inode),
    };
}

long map_image(const struct image *image)
{
    EACH_SEGMENT(segment, image, PT_LOAD)
    {
        const uintptr_t start = image->bias + segment->p_vaddr, end = start + segment->p_filesz;
        const struct twz_region file = region_of(image, segment);
        const unsigned rights = file.flags & TWZ_RIGHTS;
        const struct twz_region zeros = {file.end, PAGE_UP(start + segment->p_memsz),
                                         .flags = private_flags(rights)};
        if (file.start < file.end) {
            TRY(region_put(&file));
            TRY(tell_kernel(TWZ_MAP_PROTECT, file.start, file.end, rights));
        }
        if (segment->p_memsz > segment->p_filesz && end < file.end && rights & TWZ_WRITE)
            TRY(clear((void *)end, file.end - end));
        if (zeros.start < zeros.end && segment->p_memsz != 0)
            TRY(region_put(&zeros));
    }
    return 0;
}
