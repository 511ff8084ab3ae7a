/* Functions that are only timed: those that --probe names, and the library calls below. */
#include "sources/functions/functions.h"

#include <stdlib.h>

#include "lib/stacks/symbols.h"

/*
 * To time a library's function, add a row with the start of the file's name and the symbol, as in:
 * TIMED_CALL("libdnn", "hbSysFlushMem"),
 */
static const struct probe_row rows[] = {
    {0}, /* C has no empty array */
};

static void look_up(const struct lookup *lookup)
{
    uint64_t address = lookup->event->value[0];
    bool is_new = lookup->event->type == EVENT_TIMED_CALL && lookup->chosen &&
                  lookup_is_first(lookup, NOTE_ADDRESS_NAME, address);
    const char *symbol = is_new ? lookup->function_at(lookup, address) : NULL;
    char *name = symbol ? short_function_name(symbol) : NULL;

    lookup_send_name(lookup, NOTE_ADDRESS_NAME, address, false, name);
    free(name);
}

const struct source functions_source = {
    .probes = &(const struct probe_set){.rows = rows + 1, .row_count = COUNT_OF(rows) - 1},
    .look_up = look_up,
};
