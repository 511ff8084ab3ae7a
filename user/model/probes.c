#include "model/probes.h"

#include <assert.h>
#include <string.h>

#include "model/source.h"

#define ROLE_LIMIT 64
#define ROW_LIMIT 256

struct probe_set probe_table;
const struct probe_row *probe_rows_by_type[NOTE_START];
const struct probe_row user_function_row = {TIMED(EVENT_PROBE)};

static struct library_row libraries[ROLE_LIMIT];
static struct probe_row rows[ROW_LIMIT];
static role_set roles_of_runtime;

static struct library_row *add_library(struct library_row row)
{
    assert(probe_table.library_count < ROLE_LIMIT);
    row.role = 1ULL << probe_table.library_count;
    libraries[probe_table.library_count] = row;
    return &libraries[probe_table.library_count++];
}

static role_set role_of_file_name(const char *file)
{
    for_each_library_row(row, &probe_table) {
        if (!row->marker && row->file && strcmp(row->file, file) == 0)
            return row->role;
    }
    return add_library((struct library_row){.file = file})->role;
}

static bool is_runtime(const struct library_row *row)
{
    return row->marker && !row->is_optional;
}

static void add_set(const struct probe_set *set)
{
    size_t first_bit = probe_table.library_count;

    for (size_t i = 0; i < set->library_count; i++) {
        struct library_row *added = add_library(set->libraries[i]);

        assert(added->role == set->libraries[i].role << first_bit);
        added->excluded_by <<= first_bit;
        added->needed_by <<= first_bit;
        roles_of_runtime |= is_runtime(added) ? added->role : 0;
    }
    for_each_probe_row(row, set) {
        struct probe_row *added = &rows[probe_table.row_count++];

        assert(probe_table.row_count <= ROW_LIMIT && row->type < NOTE_START);
        probe_rows_by_type[row->type] = probe_rows_by_type[row->type] ?: added;
        *added = *row;
        added->roles = row->file ? role_of_file_name(row->file) : row->roles << first_bit;
    }
}

__attribute__((constructor(101))) static void join_sources(void)
{
    probe_table.libraries = libraries;
    probe_table.rows = rows;
    for_each_source(source)
        add_set((*source)->probes);
}

static bool has_file_name(const struct library_row *row, const char *path)
{
    return row->file && strncmp(basename(path), row->file, strlen(row->file)) == 0;
}

role_set roles_of_file(const char *path, bool (*defines)(void *file, const char *glob), void *file)
{
    role_set found = 0, excluded = 0;

    for_each_library_row(row, &probe_table)
        found |= (row->marker ? defines(file, row->marker) : has_file_name(row, path)) ? row->role : 0;
    for_each_library_row(row, &probe_table)
        excluded |= found & row->excluded_by ? row->role : 0;
    return found & ~excluded;
}

const char *roles_runtime(role_set roles)
{
    const char *name = NULL;

    for_each_library_row(row, &probe_table)
        name = (roles & row->role) && row->runtime ? row->runtime : name;
    return name;
}

const char *runtime_file_example(void)
{
    const struct library_row *row = probe_table.libraries;

    while (!row->runtime)
        row++;
    return row->file;
}

role_set runtime_roles(void)
{
    return roles_of_runtime;
}

role_set common_roles(void)
{
    role_set roles = 0;

    for_each_library_row(row, &probe_table)
        roles |= row->is_common ? row->role : 0;
    return roles;
}

bool roles_are_essential(role_set roles)
{
    for_each_library_row(row, &probe_table) {
        if ((roles & row->role) && is_runtime(row) && !row->is_plugin)
            return true;
    }
    return false;
}

bool has_probed_file_name(const char *path)
{
    for_each_library_row(row, &probe_table) {
        if (!row->is_common && has_file_name(row, path))
            return true;
    }
    return false;
}

bool has_runtime_file_name(const char *path)
{
    for_each_library_row(row, &probe_table) {
        if (is_runtime(row) && has_file_name(row, path))
            return true;
    }
    return false;
}
