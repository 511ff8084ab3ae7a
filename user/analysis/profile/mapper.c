#include "analysis/profile/mapper.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define VDSO "[vdso]"
#define BINARY_LIMIT 8192

struct known_file {
    size_t index;
    struct timespec modified;
};

/* Every 64-bit process has the same one as we do. */
static int copy_vdso(size_t *size)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0)
        return -1;
    *size = header->e_shoff + header->e_shnum * header->e_shentsize;
    if (write(fd, header, *size) < 0)
        *size = 0;
    return fd;
}

void mapper_init(struct mapper *mapper, struct profile_source *source)
{
    *mapper = (struct mapper){.source = source};
    mapper->vdso = profile_source_add_binary(source, VDSO, copy_vdso(&mapper->vdso_size));
}

void mapper_clear(struct mapper *mapper)
{
    table_clear(&mapper->files, free);
}

static struct timespec modified_at(const struct binary *binary)
{
    struct stat status;

    return binary->image && fstat(binary->image->fd, &status) == 0 ? status.st_mtim : (struct timespec){0};
}

/* A file that we hold keeps its inode, but `cp` may have written another program into it. */
static bool is_current(const struct mapper *mapper, const struct known_file *file)
{
    struct timespec now = modified_at(mapper->source->binaries.items[file->index]);

    return now.tv_sec == file->modified.tv_sec && now.tv_nsec == file->modified.tv_nsec;
}

static uint64_t binary_for(struct mapper *mapper, pid_t pid, const struct mapping *mapping)
{
    struct known_file *file = table_get(&mapper->files, mapping->device, mapping->inode);
    struct profile_source *source = mapper->source;

    if (!mapping->inode)
        return strcmp(mapping->path, VDSO) == 0 ? mapper->vdso : NO_BINARY;
    if (file && is_current(mapper, file))
        return file->index;
    if (source->binaries.count >= BINARY_LIMIT)
        return NO_BINARY;

    file = allocate(sizeof(*file));
    file->index = profile_source_add_binary(source, mapping->path, proc_open_mapped(pid, mapping));
    binary_find_debug_file(source->binaries.items[file->index], pid);
    file->modified = modified_at(source->binaries.items[file->index]);
    free(table_put(&mapper->files, mapping->device, mapping->inode, file));
    return file->index;
}

void mapper_describe(struct mapper *mapper, const struct mapping *mapping, struct profile_record *record)
{
    record->kind = RECORD_MAP;
    record->map.start = mapping->start;
    record->map.end = mapping->end;
    record->map.offset = mapping->inode ? mapping->offset : 0;
    record->map.binary = binary_for(mapper, record->pid, mapping);
}

bool mapper_find_vdso(const struct mapper *mapper, pid_t pid, struct mapping *mapping)
{
    Elf64_auxv_t entries[64];
    ssize_t size = read_small_file((char *)entries, sizeof(entries), "/proc/%d/auxv", proc_live_thread(pid));

    for (ssize_t i = 0; i < size / (ssize_t)sizeof(*entries); i++) {
        if (entries[i].a_type == AT_SYSINFO_EHDR) {
            uint64_t start = entries[i].a_un.a_val;

            *mapping = (struct mapping){.start = start, .end = start + mapper->vdso_size, .path = VDSO};
            return true;
        }
    }
    return false;
}
