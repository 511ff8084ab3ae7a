#include "agent/rows.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/ring_writer.h"
#include "agent/scan_libraries.h"
#include "agent/system.h"

/* On x86-64, a hook's frame has a copy of only two stack arguments. */
#define ARGUMENT_LIMIT 8
#define CALLBACK_ARGUMENT_LIMIT 6

extern const struct agent_table default_table;

static const struct agent_table *tables[TABLE_LIMIT] = {&default_table};
static uint64_t function_sums[CHANNEL_SLOTS]; /* the last ones that were not 0 */
static uint32_t generation;
static bool is_updating;

const struct agent_table *rows_table(size_t index)
{
    return index < TABLE_LIMIT ? SHARED_LOAD(&tables[index]) : NULL;
}

static uint64_t function_sum_of(const struct slot_rows *rows)
{
    return rows ? SHARED_LOAD(&rows->function_sum) : 0;
}

bool rows_have_functions(void)
{
    uint64_t any = 0;

    for (int slot = 0; slot < CHANNEL_SLOTS; slot++)
        any |= function_sum_of(ring_writer_rows(slot));
    return any;
}

uint32_t rows_wanting_function(uint64_t key)
{
    uint32_t wanted_by = 0;

    for (int slot = 0; slot < CHANNEL_SLOTS; slot++) {
        struct slot_rows *rows = ring_writer_rows(slot);
        const uint64_t *place = function_sum_of(rows) ? function_place(rows, key) : NULL;

        wanted_by |= place && SHARED_LOAD(place) == key ? WANTED_BY_SLOT(slot) : 0;
    }
    return wanted_by;
}

uint32_t rows_generation(void)
{
    return SHARED_LOAD(&generation);
}

static bool is_valid_operand(const struct operand *operand)
{
    unsigned limit = operand->kind == OPERAND_ARGUMENT ? ARGUMENT_LIMIT
                     : operand->kind == OPERAND_SAVED  ? SAVED_VALUES
                                                       : 0;

    return operand->kind <= OPERAND_RETURN_ADDRESS && operand->loads <= COUNT_OF(operand->offset) &&
           (!limit || (operand->number >= 1 && operand->number <= limit));
}

static bool is_valid_event(const struct event_spec *spec)
{
    bool is_valid = is_valid_operand(&spec->data) && spec->data_kind <= DATA_RECORDS &&
                    spec->data_size <= (spec->data_kind == DATA_NONE ? 0 : EVENT_DATA_LIMIT) &&
                    (spec->data_size || (spec->data_kind != DATA_RECORDS && spec->data_kind != DATA_BYTES)) &&
                    (!spec->length_offset || spec->length_offset + sizeof(uint32_t) <= spec->data_size);

    for (size_t i = 0; i < EVENT_VALUES; i++)
        is_valid &= is_valid_operand(&spec->value[i]);
    for (size_t i = 0; i < SAVED_VALUES; i++)
        is_valid &= is_valid_operand(&spec->save[i]);
    return is_valid;
}

#define IS_TERMINATED(text) (!(text)[sizeof(text) - 1])

static bool is_valid_table(const struct agent_table *table)
{
    bool is_valid = table->role_count <= AGENT_ROLE_LIMIT && table->row_count <= AGENT_ROW_LIMIT;

    for (size_t i = 0; is_valid && i < table->role_count; i++)
        is_valid = IS_TERMINATED(table->roles[i].file) && IS_TERMINATED(table->roles[i].marker);
    for (size_t i = 0; is_valid && i < table->row_count; i++) {
        const struct hook_spec *spec = &table->rows[i].spec;

        is_valid = IS_TERMINATED(table->rows[i].symbol) && spec->type < NOTE_START &&
                   spec->place <= AROUND_CALLS_TO && is_valid_event(&spec->before) &&
                   is_valid_event(&spec->after) &&
                   spec->callback_argument <= (i + 1 < table->row_count ? CALLBACK_ARGUMENT_LIMIT : 0);
    }
    return is_valid;
}

/* Returns the table's index, or -1. It is checked as a copy, since the shared one can change at any time. */
static int take_table(const struct agent_table *shared)
{
    int index = 0;

    for (; rows_table(index); index++) {
        if (memcmp(tables[index], shared, agent_table_size(tables[index])) == 0)
            return index;
    }

    long copy = index == TABLE_LIMIT ? -1
                                     : QUIET_SYSCALL(mmap, NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
                                                     MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    if (copy < 0)
        return -1;
    if (!is_valid_table(memcpy((void *)copy, shared, sizeof(*shared)))) {
        QUIET_SYSCALL(munmap, copy, sizeof(*shared));
        return -1;
    }
    SHARED_STORE(&tables[index], (struct agent_table *)copy);
    SHARED_STORE(&generation, generation + 1);
    return index;
}

/* Returns the bits that the slot's tracer wants. */
static uint32_t take_rows(int slot)
{
    const struct slot_rows *rows = ring_writer_rows(slot);
    int table = rows ? take_table(&rows->table) : 0;
    uint64_t sum = function_sum_of(rows);

    if (table < 0)
        ring_writer_refuse_rows(slot);
    if (sum && sum != function_sums[slot])
        SHARED_STORE(&generation, generation + 1);
    function_sums[slot] = sum ?: function_sums[slot];
    return WANTED_BY_TABLE(MAX(table, 0)) | (sum ? WANTED_BY_SLOT(slot) : 0);
}

void rows_update(void)
{
    if (__atomic_exchange_n(&is_updating, true, __ATOMIC_ACQUIRE))
        return;

    int kept = errno;
    uint32_t version = ring_writer_begin_update(), wants[CHANNEL_SLOTS];
    for (int slot = 0; slot < CHANNEL_SLOTS; slot++)
        wants[slot] = take_rows(slot);
    ring_writer_end_update(wants, scan_old_libraries() ? version : 0);
    errno = kept;
    SHARED_STORE(&is_updating, false);
}

void rows_reset_in_child(void)
{
    is_updating = false;
}
