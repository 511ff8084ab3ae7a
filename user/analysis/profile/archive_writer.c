#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/profile/archive.h"
#include "analysis/profile/archive_format.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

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

void archive_add(struct output *output, const struct profile_record *record,
                 const struct thread_snapshot *snapshot, size_t stack_size)
{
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

        /* The chunk's size is written, so a file that shrinks must be made up for. */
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
