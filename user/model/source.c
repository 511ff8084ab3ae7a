#include "model/source.h"

#define LOOKUP_LIMIT 8192

bool lookup_is_first(const struct lookup *lookup, unsigned type, uint64_t address)
{
    if (!address || table_get(lookup->seen, type, address) || table_count(lookup->seen) >= LOOKUP_LIMIT)
        return false;
    table_put(lookup->seen, type, address, lookup->seen);
    return true;
}

void lookup_send_name(const struct lookup *lookup, unsigned type, uint64_t address, bool is_guess,
                      const char *name)
{
    if (name)
        stream_note(lookup->notes, name, .type = type, .time = lookup->event->time, .pid = lookup->event->pid,
                    .value = {address, is_guess});
}
