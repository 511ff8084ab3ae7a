#include "analysis/stats/hotspots.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

/* Beyond the first, a new place counts as one of its thread's rare ones. Beyond the second, not at all. */
#define PLACE_LIMIT 2048
#define HOTSPOT_LIMIT 4096

static struct hotspot *find(struct hotspots *hotspots, const struct hotspot *like, size_t limit)
{
    uint64_t thread = (uint64_t)like->track.pid << 32 | like->track.thread;
    uint64_t hash = (like->other * HOTSPOT_STATE_COUNT + like->state) << 8;
    uint64_t key = hash_text(hash_text(hash_text(hash, like->stack), like->call), like->system_call);
    struct hotspot *sum = table_get(&hotspots->by_place, thread, key);

    if (sum || hotspots->list.count >= limit)
        return sum;
    sum = *array_append(&hotspots->list) = allocate(sizeof(*sum));
    *sum = (struct hotspot){.track = like->track,
                            .state = like->state,
                            .wait = like->wait,
                            .stack = copy_text(like->stack),
                            .call = copy_text(like->call),
                            .system_call = copy_text(like->system_call),
                            .other = like->other};
    table_put(&hotspots->by_place, thread, key, sum);
    return sum;
}

void hotspots_count(struct hotspots *hotspots, const struct hotspot *hotspot)
{
    struct hotspot rare = {hotspot->track, .state = hotspot->state, .stack = "", .call = "",
                           .system_call = ""};
    struct hotspot *sum = find(hotspots, hotspot, PLACE_LIMIT) ?: find(hotspots, &rare, HOTSPOT_LIMIT);

    if (!sum)
        return;
    sum->ns += hotspot->ns;
    sum->outside_ns += hotspot->outside_ns;
    sum->paced += hotspot->paced;
    sum->fixed += hotspot->fixed;
    sum->polls += hotspot->polls;
    sum->runnable += MIN(hotspot->runnable, hotspot->polls);
}

void hotspots_free(struct hotspots *hotspots)
{
    array_for_each(sum, &hotspots->list) {
        free((char *)(*sum)->stack);
        free((char *)(*sum)->call);
        free((char *)(*sum)->system_call);
        free(*sum);
    }
    free(hotspots->list.items);
    table_clear(&hotspots->by_place, NULL);
}
