#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "analysis/profile/archive.h"
#include "analysis/profile/archive_format.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/perf/events.h"

/* The files are held in memory. */
#define ALL_FILES_LIMIT (4ULL << 30)

struct reader {
    gzFile file;
    struct profile_source *source;
    record_handler *handle;
    void *context;
    uint64_t files_size;
    struct chunk_header header;
    _Alignas(uint64_t) char body[CHUNK_SIZE_LIMIT + 1];
};

static bool read_bytes(gzFile file, void *bytes, size_t size)
{
    return gzread(file, bytes, size) == (int)size;
}

static bool starts_with(gzFile file, const char *start)
{
    char bytes[sizeof(ARCHIVE_MAGIC)];

    return gzrewind(file) == 0 && read_bytes(file, bytes, strlen(start)) &&
           memcmp(bytes, start, strlen(start)) == 0;
}

static gzFile open_file(const char *path)
{
    int fd = open_regular(path);

    return fd < 0 ? NULL : gzdopen(fd, "rb");
}

bool is_archive(const char *path)
{
    gzFile file = open_file(path);
    bool found = file && starts_with(file, ARCHIVE_NAME);

    gzclose(file);
    return found;
}

/* Ends it with a NUL. */
static bool read_body(struct reader *reader)
{
    if (reader->header.size > CHUNK_SIZE_LIMIT)
        return false;
    reader->body[reader->header.size] = '\0';
    return read_bytes(reader->file, reader->body, reader->header.size);
}

static bool read_file(struct reader *reader, struct image **image)
{
    reader->files_size += reader->header.size;
    if (*image || reader->files_size > ALL_FILES_LIMIT)
        return false;

    int fd = memfd_create("binary", MFD_CLOEXEC);
    bool whole = fd >= 0;
    for (size_t done = 0; whole && done < reader->header.size; done += CHUNK_SIZE_LIMIT) {
        ssize_t size = MIN(reader->header.size - done, CHUNK_SIZE_LIMIT);

        whole = read_bytes(reader->file, reader->body, size) && write(fd, reader->body, size) == size;
    }
    *image = image_open(fd);
    return whole;
}

static bool take_sampling(struct reader *reader)
{
    struct sampling *sampling = &reader->source->sampling;

    if (reader->header.size != sizeof(*sampling))
        return false;
    memcpy(sampling, reader->body, sizeof(*sampling));
    sampling->subject[sizeof(sampling->subject) - 1] = '\0';
    return true;
}

static bool take_kernel_symbol(struct reader *reader)
{
    uint64_t range[2];

    if (reader->header.size < sizeof(range))
        return false;
    memcpy(range, reader->body, sizeof(range));
    kernel_symbols_add(&reader->source->kernel, range[0], range[1], reader->body + sizeof(range));
    return true;
}

static bool take_source_chunk(struct reader *reader)
{
    struct profile_source *source = reader->source;
    struct binary *last = source->binaries.count ? source->binaries.items[source->binaries.count - 1] : NULL;
    uint32_t kind = reader->header.kind;

    if (kind == CHUNK_FILE || kind == CHUNK_DEBUG_FILE)
        return last && read_file(reader, kind == CHUNK_FILE ? &last->image : &last->debug);
    if (!read_body(reader))
        return false;
    if (kind == CHUNK_SAMPLING)
        return take_sampling(reader);
    if (kind == CHUNK_KERNEL_SYMBOL)
        return take_kernel_symbol(reader);
    if (kind == CHUNK_BINARY)
        profile_source_add_binary(source, reader->body, -1);
    return kind == CHUNK_BINARY || kind == CHUNK_RECORD;
}

static bool take_sample(struct reader *reader, const struct profile_record *record)
{
    const struct stored_snapshot *stored = (const void *)(record + 1);
    const uint64_t *chain = (const void *)(stored + 1);
    const char *end = reader->body + reader->header.size;

    if (end < (const char *)chain || stored->kernel_depth > (end - (const char *)chain) / sizeof(*chain))
        return false;

    const char *stack = (const char *)(chain + stored->kernel_depth);
    struct thread_snapshot snapshot = {stored->registers,
                                       {stored->stack_address, (const uint8_t *)stack, end - stack},
                                       chain,
                                       stored->kernel_depth};
    reader->handle(reader->context, record, &snapshot);
    return true;
}

static bool take_record_chunk(struct reader *reader)
{
    const struct profile_record *record = (const void *)reader->body;

    if (reader->header.kind != CHUNK_RECORD)
        return gzseek(reader->file, reader->header.size, SEEK_CUR) >= 0;
    if (!read_body(reader) || reader->header.size < sizeof(*record) || record->kind >= RECORD_KIND_COUNT)
        return false;
    if (record->kind == RECORD_SAMPLE)
        return take_sample(reader, record);
    reader->handle(reader->context, record, NULL);
    return true;
}

static bool read_chunks(struct reader *reader, bool (*take)(struct reader *reader))
{
    if (!starts_with(reader->file, ARCHIVE_MAGIC))
        return false;
    while (read_bytes(reader->file, &reader->header, sizeof(reader->header))) {
        if (reader->header.kind == CHUNK_LAST)
            return true;
        if (!take(reader))
            return false;
    }
    return false;
}

bool archive_read(const char *path, struct profile_source *source, record_handler *handle, void *context)
{
    struct reader *reader = allocate(sizeof(*reader));
    bool whole = false;

    reader->file = open_file(path);
    reader->source = source;
    reader->handle = handle;
    reader->context = context;
    raise_descriptor_limit();
    if (!reader->file || !starts_with(reader->file, ARCHIVE_MAGIC))
        say("%s is not an archive that this version can read. Use the bputraced that wrote it.",
            PRINTABLE(path));
    else if (!(whole = read_chunks(reader, take_source_chunk) && abi_of(source->sampling.machine) &&
                       read_chunks(reader, take_record_chunk)))
        say("%s is cut short or damaged. Copy it again; if flame was killed, record it again.",
            PRINTABLE(path));
    gzclose(reader->file);
    free(reader);
    return whole;
}
