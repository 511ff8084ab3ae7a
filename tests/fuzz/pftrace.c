/* The packets in a chunk of a Perfetto trace, whose checksum would stop nearly all inputs of trace.c. */
#include <zlib.h>

#include "formats/perfetto/schema.h"
#include "lib/base/protobuf.h"
#include "reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uLongf packed_size = compressBound(size);
    uint8_t *file = allocate(PFTRACE_MAGIC_SIZE + 4 * VARINT_LIMIT + packed_size);
    uint8_t *packet = begin_message(mempcpy(file, PFTRACE_MAGIC, PFTRACE_MAGIC_SIZE), TRACE_PACKET);
    uint8_t *packed = begin_message(packet, PACKET_COMPRESSED);

    compress2(packed, &packed_size, data, size, Z_NO_COMPRESSION);
    read_into_everything(file, end_message(packet, end_message(packed, packed + packed_size)) - file);
    free(file);
    return 0;
}
