/* An open ELF file, as both our reader and libdw see it. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/elf/file.h"

#define BUILD_ID_TEXT_SIZE 129

struct image {
    int fd;
    struct elf_file *file;
    Elf *elf;
    char build_id[BUILD_ID_TEXT_SIZE]; /* in hex; empty if it has none */

    bool tables_loaded;
    Dwarf *dwarf;
    Dwarf_CFI *eh_frame, *debug_frame;
};

/* Takes over `fd`, which may be negative. NULL unless it is a 64-bit ELF file. */
struct image *image_open(int fd);
void image_close(struct image *image);

/* The CRC-32 of a file's first `limit` bytes. */
uint32_t file_crc(int fd, int64_t limit);

bool image_has_section(struct image *image, const char *name);
/* The row of the unwind tables for `address`, or NULL. Free the result. */
Dwarf_Frame *image_unwind_row(struct image *image, uint64_t address);
