/*
 * The output folder. Our traces are known by their names, and ordered by the number in those, which a step
 * of the clock cannot upset. Nothing else there is touched, and no link is followed. Errors are negative.
 */
#pragma once

#include <errno.h>
#include <limits.h>

#include "app/service/settings.h"

#define SPARED_LIMIT 65
#define CONTINUOUS_KIND "part"

/* Two errors of our own. */
#define EBELOW_FLOOR ERANGE
#define EOVER_BUDGET E2BIG

/* Traces that must not be deleted. */
struct spared {
    uint64_t numbers[SPARED_LIMIT];
    size_t count;
    /* The room is for a part. Incidents then stay, unless they alone fill the budget. */
    bool is_for_part;
};

struct trace_name {
    char text[80];
};

/* Open for one job at a time, so that it can be unmounted or replaced in between. */
struct folder {
    int fd;
    bool made;            /* it was not there */
    uint64_t last_number; /* these three: after folder_make_room() */
    uint64_t used;
    uint64_t room_for_parts; /* what they may take in all, beside the incidents */
};

/* Makes the folder and those above it, if need be. */
int folder_open(struct folder *folder, const char *path);
void folder_close(struct folder *folder);
/* Makes it too, but follows the user's own link to it. `real` gets its path without links, or "". */
int folder_resolve(const char *path, char real[PATH_MAX]);

/*
 * Deletes our oldest parts, then incidents, until `size` more bytes fit the budget and the floor; or nothing,
 * if they cannot.
 */
int folder_make_room(struct folder *folder, const struct settings *settings, uint64_t size,
                     const struct spared *spared);

/* A deleted part keeps its space until the service sees that and closes it. Waits a little for that. */
void folder_await_space(const struct folder *folder, uint64_t size);

/* Each makes a file and returns its descriptor. A draft is hidden, and deleted later if we die meanwhile. */
int folder_create_trace(struct folder *folder, const char *kind, enum trace_format format,
                        uint64_t wall_clock_ns, struct trace_name *name);
int folder_create_draft(struct folder *folder, struct trace_name *name);
/* Renames a draft, and sets `name` to its new name. */
int folder_publish(struct folder *folder, const char *kind, enum trace_format format, uint64_t wall_clock_ns,
                   struct trace_name *name);
