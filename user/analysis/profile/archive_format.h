/*
 * An archive is ARCHIVE_MAGIC and then chunks, little-endian. The files come after the records, since only
 * then is it known which were touched, and copying them any sooner would lose samples.
 */
#pragma once

#include "analysis/profile/record.h"

#define ARCHIVE_NAME "bputraced archive "
#define ARCHIVE_MAGIC ARCHIVE_NAME "1\n"

enum chunk_kind {
    CHUNK_SAMPLING,   /* struct sampling */
    CHUNK_RECORD,     /* struct profile_record; for a sample, struct stored_snapshot, the kernel's chain, the
                         stack */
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

/* Of any chunk but a file. */
#define CHUNK_SIZE_LIMIT (128 << 10)
#define FILE_SIZE_LIMIT (1 << 30)
