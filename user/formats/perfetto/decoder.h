/* Turns our Perfetto traces into the lines of their JSON form, so that one reader serves both formats. */
#pragma once

#include "lib/base/common.h"

#define DECODED_LINE_LIMIT (96 << 10)

enum decoded {
    DECODED_LINE,
    DECODED_END,
    DECODED_CUT, /* the file ended inside a chunk */
    DECODED_DAMAGE,
};

struct perfetto_decoder;

/* False if the file has fewer bytes left. */
typedef bool byte_reader(void *context, void *to, size_t size);

/* The caller has read PFTRACE_MAGIC. */
struct perfetto_decoder *perfetto_decoder_new(byte_reader *read, void *context);
/* Writes the next line at `*text`, and moves that on. */
enum decoded perfetto_decode(struct perfetto_decoder *decoder, char **text);
/* What was wrong, after DECODED_DAMAGE. */
const char *perfetto_damage(const struct perfetto_decoder *decoder);
/* Takes NULL. */
void perfetto_decoder_free(struct perfetto_decoder *decoder);
