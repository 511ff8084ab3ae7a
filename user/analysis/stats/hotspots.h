/* A capture's hotspots, summed for each thread and place. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/hotspot.h"

/* All zeros has none. */
struct hotspots {
    ARRAY(struct hotspot *) list; /* they own their text */
    struct table by_place;
};

void hotspots_count(struct hotspots *hotspots, const struct hotspot *hotspot);
void hotspots_free(struct hotspots *hotspots);
