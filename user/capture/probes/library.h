/* A file of the traced program, and the probes that it would get. */
#pragma once

#include <sys/stat.h>

#include "capture/probes/plan.h"

struct library {
    int fd;
    struct stat status;
    const char *name; /* without its folder; from base/names.h */
    role_set roles;
    int32_t member_offset; /* see plan_member_offset() */
    site_array sites;
    ARRAY(const struct probe_row *) missing; /* rows that should have found a place, and did not */
};

/* Takes over `fd`. Returns NULL, having closed it, unless the file has a role and is `for_machine`'s (0:
 * any). */
struct library *library_inspect(int fd, const char *path, int for_machine,
                                const struct plan_options *options);
void library_free(struct library *library);

/* Unrelated programs load it too, so it is probed only in chosen processes. */
static inline bool library_is_common(const struct library *library)
{
    return !(library->roles & ~common_roles());
}

/* The function whose entry is probed at `offset`, or NULL. */
const char *sites_function_at(const site_array *sites, uint64_t offset);
