#include "capture/agent/table.h"

#include <assert.h>
#include <string.h>

#include "model/probes.h"

static struct agent_table table;

/* The build runs this code, so a name that is too long fails there. */
static void copy_name(char *to, size_t size, const char *name)
{
    assert(!name || strlen(name) < size);
    strcpy(to, name ?: "");
}

static void add_row(const struct probe_row *row)
{
    assert(table.row_count < AGENT_ROW_LIMIT);

    struct agent_row *added = &table.rows[table.row_count++];
    added->roles = row->roles;
    added->spec.type = row->type;
    added->spec.place = row->place;
    added->spec.callback_argument = row->callback_argument;
    added->spec.request = row->request;
    /* With their padding, since the agent compares bytes. */
    memcpy(&added->spec.before, &row->before, sizeof(row->before));
    memcpy(&added->spec.after, &row->after, sizeof(row->after));
    copy_name(added->symbol, sizeof(added->symbol), row->symbol);
    if (row->callback)
        add_row(row->callback);
}

const struct agent_table *agent_table(void)
{
    if (table.row_count)
        return &table;
    for_each_library_row(row, &probe_table) {
        struct agent_role *role = &table.roles[table.role_count++];

        role->excluded_by = row->excluded_by;
        role->is_essential = roles_are_essential(row->role);
        role->is_runtime = (runtime_roles() & row->role) != 0;
        role->is_common = row->is_common;
        copy_name(role->file, sizeof(role->file), row->file);
        copy_name(role->marker, sizeof(role->marker), row->marker);
    }
    for_each_probe_row(row, &probe_table)
        add_row(row);
    return &table;
}
