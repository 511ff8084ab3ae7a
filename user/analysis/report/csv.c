#include "analysis/report/report.h"

#include "analysis/stats/counters.h"
#include "lib/base/names.h"
#include "lib/base/put.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

void csv_write_header(struct output *output)
{
    output_printf(output,
                  "ts,wall_clock,pid,thread,task_id,model,status,priority,custom_id,core_id,pairing,"
                  "split,latency_us,bpu_us,cpu_us,queue_us,pickup_us,schedule_us,late_us,between_us\n");
}

/* A spreadsheet would run a cell that starts like a formula, even in quotes; an apostrophe makes it text. */
static char *put_text_cell(char *to, const char *text)
{
    char safe[4 * NAME_LENGTH_LIMIT + 8];
    const char *first = text_for_terminal(safe, sizeof(safe), text) + strspn(text, " ");
    bool quoted = strpbrk(safe, ",;\"");

    to = put(to, quoted ? ",\"" : ",");
    if (*first && strchr("=+-@", *first))
        *to++ = '\'';
    for (const char *next = safe; *next; next++) {
        if (*next == '"')
            *to++ = '"';
        *to++ = *next;
    }
    return quoted ? put(to, "\"") : to;
}

static char *put_integer_cell(char *to, bool known, int64_t number)
{
    *to++ = ',';
    return known ? put_signed(to, number) : to;
}

static char *put_time_cell(char *to, bool known, uint64_t ns)
{
    *to++ = ',';
    return known ? put_micros(to, ns) : to;
}

void csv_write_task(struct output *output, const struct task *task, uint64_t wall_clock_ns)
{
    char *to = put(put_micros(output_reserve(output), task_start_or_begin(task)), ",");
    bool has_parts = task_has_parts(task);

    if (wall_clock_ns)
        to = put(to, format_wall_clock(wall_clock_ns).text);
    to = put_integer_cell(to, true, task->pid);
    to = put_integer_cell(to, task->thread, task->thread);
    to = put_integer_cell(to, true, task->id);
    to = put_text_cell(put_text_cell(to, task_name(task)), task->status);
    to = put_integer_cell(to, task->has_request, task->priority);
    to = put_integer_cell(to, task->has_request, task->custom_id);
    to = put_integer_cell(to, task->has_request, task->core_id);
    to = put(put(to, ","), pairing_names[task->pairing]);
    to = put(to, !has_parts ? "," : task->split_partial ? ",partial" : ",derived");
    to = put_time_cell(to, task_has_latency(task), task->result - task->start);
    for (enum part part = 0; part < PART_COUNT; part++)
        to = put_time_cell(to, has_parts, task->part_ns[part]);
    to = put_time_cell(to, has_parts, task->late_ns);
    output_commit(output, put(put_time_cell(to, task->has_between, task->between_ns), "\n"));
}
