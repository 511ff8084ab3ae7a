#include "model/source.h"

#include <assert.h>
#include <stdlib.h>

#include "lib/stacks/symbols.h"

#define LOOKUP_LIMIT 8192

const struct source *const *sources_by_type[EVENT_RETURN];

static void set_owner(struct type_range range, const struct source *const *source)
{
    for (unsigned type = range.first; type && type <= range.last; type++) {
        assert(!sources_by_type[type]);
        sources_by_type[type] = source;
    }
}

__attribute__((constructor(101))) static void set_owners(void)
{
    for_each_source(source) {
        for (size_t i = 0; i < COUNT_OF((*source)->types); i++)
            set_owner((*source)->types[i], source);
    }
}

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
        stream_note(lookup->notes, name, .type = type, .time = lookup->since, .pid = lookup->event->pid,
                    .value = {address, is_guess});
}

void lookup_send_function_name(const struct lookup *lookup, uint64_t address)
{
    bool is_new = lookup_is_first(lookup, NOTE_ADDRESS_NAME, address);
    const char *symbol = is_new ? lookup->function_at(lookup, address) : NULL;
    char *name = symbol ? short_function_name(symbol) : NULL;

    lookup_send_name(lookup, NOTE_ADDRESS_NAME, address, false, name);
    free(name);
}
