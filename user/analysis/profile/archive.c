#include "analysis/profile/archive.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/perf/events.h"

/*
 * An archive is ARCHIVE_MAGIC and then chunks, little-endian. The files come after the records, since only
 * then is it known which were touched, and copying them any sooner would lose samples.
 */
#define ARCHIVE_NAME "bputraced archive "
#define ARCHIVE_MAGIC ARCHIVE_NAME "2\n"
/* The same, but without RECORD_PYTHON. */
#define ARCHIVE_MAGIC_1 ARCHIVE_NAME "1\n"

enum chunk_kind {
    CHUNK_SAMPLING,   /* struct sampling */
    CHUNK_RECORD,     /* struct profile_record; for a sample, struct stored_snapshot, the kernel's chain, the
                         stack; for RECORD_PYTHON, its frames */
    CHUNK_BINARY,     /* the path of the next binary */
    CHUNK_FILE,       /* the last binary's bytes */
    CHUNK_DEBUG_FILE, /* the same for its separate symbols */
    CHUNK_KERNEL_SYMBOL, /* its start and end, then its name */
    CHUNK_LAST,
};

struct chunk_header {
    uint32_t kind, size;
};

struct stored_snapshot {
    struct registers registers;
    uint64_t stack_address, kernel_depth;
};

/* A name and a path follow, each ending in a NUL. */
struct stored_frame {
    uint32_t kind;
    int32_t line;
};

/* Of any chunk but a file. */
#define CHUNK_SIZE_LIMIT (128 << 10)
#define FILE_SIZE_LIMIT (1 << 30)
/* The files are held in memory. */
#define ALL_FILES_LIMIT (4ULL << 30)

static void begin_chunk(struct output *output, enum chunk_kind kind, size_t size)
{
    output_write(output, &(struct chunk_header){kind, size}, sizeof(struct chunk_header));
}

static void write_chunk(struct output *output, enum chunk_kind kind, const void *bytes, size_t size)
{
    begin_chunk(output, kind, size);
    output_write(output, bytes, size);
}

void archive_begin(struct output *output, const struct profile_source *source)
{
    output_printf(output, ARCHIVE_MAGIC);
    write_chunk(output, CHUNK_SAMPLING, &source->sampling, sizeof(source->sampling));
}

/* Outermost first. Returns their size; `output` may be NULL. */
static size_t write_frames(struct output *output, const struct stack *stack)
{
    if (!stack)
        return 0;

    const struct stack_frame *frame = stack->frame;
    const char *name = frame->function ? frame->function : frame->name,
               *path = frame->path ? frame->path : "";
    size_t size = write_frames(output, stack->caller);
    if (output) {
        output_write(output, &(struct stored_frame){frame->kind, frame->line}, sizeof(struct stored_frame));
        output_write(output, name, strlen(name) + 1);
        output_write(output, path, strlen(path) + 1);
    }
    return size + sizeof(struct stored_frame) + strlen(name) + strlen(path) + 2;
}

static void write_python(struct output *output, const struct profile_record *record)
{
    struct profile_record stored = *record;

    stored.python.stack = NULL;
    begin_chunk(output, CHUNK_RECORD, sizeof(stored) + write_frames(NULL, record->python.stack));
    output_write(output, &stored, sizeof(stored));
    write_frames(output, record->python.stack);
}

void archive_add(struct output *output, const struct profile_record *record,
                 const struct thread_snapshot *snapshot, size_t stack_size)
{
    if (record->kind == RECORD_PYTHON) {
        write_python(output, record);
        return;
    }
    if (!snapshot) {
        write_chunk(output, CHUNK_RECORD, record, sizeof(*record));
        return;
    }

    struct stored_snapshot stored = {snapshot->registers, snapshot->copy.address, snapshot->kernel_depth};
    size_t chain_size = snapshot->kernel_depth * sizeof(*snapshot->kernel_chain);
    begin_chunk(output, CHUNK_RECORD, sizeof(*record) + sizeof(stored) + chain_size + stack_size);
    output_write(output, record, sizeof(*record));
    output_write(output, &stored, sizeof(stored));
    output_write(output, snapshot->kernel_chain, chain_size);
    output_write(output, snapshot->copy.bytes, stack_size);
}

static void write_file(struct output *output, enum chunk_kind kind, const struct image *image,
                       const char *path)
{
    struct stat status;

    if (!image)
        return;
    if (fstat(image->fd, &status) != 0 || status.st_size > FILE_SIZE_LIMIT) {
        say("%s is too large for the archive; its functions will have no names.", PRINTABLE(path));
        return;
    }
    begin_chunk(output, kind, status.st_size);
    for (off_t done = 0; done < status.st_size && !output_error(output); done += OUTPUT_PIECE_LIMIT) {
        size_t size = MIN(status.st_size - done, OUTPUT_PIECE_LIMIT);
        char *piece = output_reserve(output);
        ssize_t got = pread(image->fd, piece, size, done);

        /* The chunk's size is written, so a file that shrinks is padded with zeros. */
        memset(piece + MAX(got, 0), 0, size - MAX(got, 0));
        output_commit(output, piece + size);
    }
}

static void write_kernel_symbol(struct output *output, const struct symbol *symbol)
{
    uint64_t range[] = {symbol->start, symbol->end};

    begin_chunk(output, CHUNK_KERNEL_SYMBOL, sizeof(range) + strlen(symbol->name));
    output_write(output, range, sizeof(range));
    output_write(output, symbol->name, strlen(symbol->name));
}

void archive_end(struct output *output, const struct profile_source *source)
{
    array_for_each(entry, &source->binaries) {
        const struct binary *binary = *entry;
        const char *path = binary->touched ? binary->path : "";

        write_chunk(output, CHUNK_BINARY, path, strlen(path));
        if (binary->touched) {
            write_file(output, CHUNK_FILE, binary->image, path);
            write_file(output, CHUNK_DEBUG_FILE, binary->debug, path);
        }
    }
    array_for_each(symbol, &source->kernel.symbols.all) {
        if (symbol->used)
            write_kernel_symbol(output, symbol);
    }
    begin_chunk(output, CHUNK_LAST, 0);
}

struct archive_reader {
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

static bool skip_magic(gzFile file)
{
    return starts_with(file, ARCHIVE_MAGIC) || starts_with(file, ARCHIVE_MAGIC_1);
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
static bool read_body(struct archive_reader *reader)
{
    if (reader->header.size > CHUNK_SIZE_LIMIT)
        return false;
    reader->body[reader->header.size] = '\0';
    return read_bytes(reader->file, reader->body, reader->header.size);
}

static bool read_file(struct archive_reader *reader, struct image **image)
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

static bool take_sampling(struct archive_reader *reader)
{
    struct sampling *sampling = &reader->source->sampling;

    if (reader->header.size != sizeof(*sampling))
        return false;
    memcpy(sampling, reader->body, sizeof(*sampling));
    sampling->subject[sizeof(sampling->subject) - 1] = '\0';
    return true;
}

static bool take_kernel_symbol(struct archive_reader *reader)
{
    uint64_t range[2];

    if (reader->header.size < sizeof(range))
        return false;
    memcpy(range, reader->body, sizeof(range));
    kernel_symbols_add(&reader->source->kernel, range[0], range[1], reader->body + sizeof(range));
    return true;
}

static bool take_source_chunk(struct archive_reader *reader)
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

static bool take_sample(struct archive_reader *reader, const struct profile_record *record)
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
                                       stored->kernel_depth,
                                       false};
    reader->handle(reader->context, record, &snapshot);
    return true;
}

static bool take_python(struct archive_reader *reader, struct profile_record record)
{
    const char *at = reader->body + sizeof(record), *end = reader->body + reader->header.size;
    struct stored_frame stored;

    record.python.stack = NULL;
    while (at + sizeof(stored) < end) {
        const char *name = at + sizeof(stored), *path = name + strlen(name) + 1;

        memcpy(&stored, at, sizeof(stored));
        if (path >= end || stored.kind > STACK_FRAME_PYTHON)
            return false;
        record.python.stack =
            stack_push(record.python.stack, stored.kind == STACK_FRAME_PYTHON
                                                ? stack_frame_of_python(name, path, stored.line)
                                                : stack_frame_of(stored.kind, name, ""));
        at = path + strlen(path) + 1;
    }
    reader->handle(reader->context, &record, NULL);
    return at == end;
}

static bool take_record_chunk(struct archive_reader *reader)
{
    const struct profile_record *record = (const void *)reader->body;

    if (reader->header.kind != CHUNK_RECORD)
        return gzseek(reader->file, reader->header.size, SEEK_CUR) >= 0;
    if (!read_body(reader) || reader->header.size < sizeof(*record) || record->kind >= RECORD_KIND_COUNT)
        return false;
    if (record->kind == RECORD_SAMPLE)
        return take_sample(reader, record);
    if (record->kind == RECORD_PYTHON)
        return take_python(reader, *record);
    reader->handle(reader->context, record, NULL);
    return true;
}

static bool read_chunks(struct archive_reader *reader, bool (*take)(struct archive_reader *reader))
{
    if (!skip_magic(reader->file))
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
    struct archive_reader *reader = allocate(sizeof(*reader));
    bool whole = false;

    reader->file = open_file(path);
    reader->source = source;
    reader->handle = handle;
    reader->context = context;
    raise_descriptor_limit();
    if (!reader->file || !skip_magic(reader->file))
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
