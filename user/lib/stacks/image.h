/* An open ELF file, and the search for its debug file, which must have the right build id or CRC. */
#pragma once

#include <elfutils/libdw.h>
#include <sys/types.h>

#include "lib/base/memory.h"
#include "lib/base/table.h"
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

/* Where to look for debug files. With all zeros, only the system's usual folders are searched. */
struct debug_files {
    struct table paths;       /* of the users' files, by their build id's interned name */
    ARRAY(char *) without_id; /* the paths of the others */
};

/* Notes every file with symbols in a folder and below. Says why it fails. */
bool debug_files_add_folder(struct debug_files *files, const char *folder);
void debug_files_clear(struct debug_files *files);

/* `path` is where `stripped` was loaded from. NULL if there is none. */
struct image *debug_files_open(const struct debug_files *files, struct image *stripped, const char *path);
/* The same, among the files that process `pid` sees. NULL too if those are ours, or `pid` is 0. */
struct image *debug_files_open_in_container(struct image *stripped, const char *path, pid_t pid);
