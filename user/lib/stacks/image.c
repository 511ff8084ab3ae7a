#include "lib/stacks/image.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/memory.h"

/* libdw reads whole sections, of whatever size the untrusted file claims. */
#define EH_FRAME_SIZE_LIMIT (128 << 20)

static void read_build_id(struct image *image)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &bytes);

    for (ssize_t i = 0; size >= 2 && i < MIN(size, BUILD_ID_TEXT_SIZE / 2); i++)
        sprintf(image->build_id + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
}

struct image *image_open(int fd)
{
    if (fd < 0)
        return NULL;

    struct image *image = allocate(sizeof(*image));
    image->fd = fd;
    image->file = elf_file_open(fd);
    image->elf = image->file ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (!image->elf) {
        image_close(image);
        return NULL;
    }
    read_build_id(image);
    return image;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    dwarf_cfi_end(image->eh_frame);
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    elf_file_close(image->file);
    close(image->fd);
    free(image);
}

uint32_t file_crc(int fd, int64_t limit)
{
    uint8_t piece[32 << 10];
    uint32_t crc = 0;
    ssize_t size;

    for (off_t at = 0; at < limit && (size = pread(fd, piece, sizeof(piece), at)) > 0; at += size)
        crc = crc32(crc, piece, size);
    return crc;
}

static uint64_t section_size(struct image *image, const char *name)
{
    uint64_t address, size;

    return elf_file_section(image->file, name, &address, &size) ? size : 0;
}

bool image_has_section(struct image *image, const char *name)
{
    return section_size(image, name) > 0;
}

Dwarf_Frame *image_unwind_row(struct image *image, uint64_t address)
{
    Dwarf_Frame *row;

    if (!image->tables_loaded && section_size(image, ".eh_frame") <= EH_FRAME_SIZE_LIMIT)
        image->eh_frame = dwarf_getcfi_elf(image->elf);
    image->tables_loaded = true;
    if (image->eh_frame && dwarf_cfi_addrframe(image->eh_frame, address, &row) == 0)
        return row;

    /* Only now, since this loads all of the debug information. */
    if (!image->dwarf && image_has_section(image, ".debug_frame")) {
        image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
        image->debug_frame = dwarf_getcfi(image->dwarf);
    }
    return image->debug_frame && dwarf_cfi_addrframe(image->debug_frame, address, &row) == 0 ? row : NULL;
}
