/* Opens each mapped file once, while it can still be reached. */
#pragma once

#include "analysis/profile/record.h"

struct mapper {
    struct profile_source *source;
    struct table files; /* by device and inode */
    size_t vdso_size, vdso;
};

void mapper_init(struct mapper *mapper, struct profile_source *source);
void mapper_clear(struct mapper *mapper);

/* Fills in the `map` of a record whose `pid` is set. */
void mapper_describe(struct mapper *mapper, const struct mapping *mapping, struct profile_record *record);
/* The kernel's own library, which a listing of files leaves out. */
bool mapper_find_vdso(const struct mapper *mapper, pid_t pid, struct mapping *mapping);
