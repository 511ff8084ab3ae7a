#include "app/commands/stat_output.h"

#include "lib/base/json_writer.h"
#include "lib/base/units.h"

static const struct {
    const char *label, *key;
} names[COUNT_KINDS] = {
    [COUNT_CPU_TIME] = {"CPU time, ms", "cpu_time_us"},
    [COUNT_CONTEXT_SWITCHES] = {"context switches", "context_switches"},
    [COUNT_MIGRATIONS] = {"migrations", "migrations"},
    [COUNT_PAGE_FAULTS] = {"page faults", "page_faults"},
    [COUNT_MAJOR_FAULTS] = {"major faults", "major_faults"},
    [COUNT_CYCLES] = {"cycles", "cycles"},
    [COUNT_INSTRUCTIONS] = {"instructions", "instructions"},
    [COUNT_BRANCH_MISSES] = {"branch misses", "branch_misses"},
    [COUNT_CACHE_MISSES] = {"cache misses", "cache_misses"},
};

static const char *const state_names[] = {
    [COUNT_NOT_SUPPORTED] = "not supported",
    [COUNT_NOT_PERMITTED] = "not permitted",
    [COUNT_NOT_COUNTED] = "not counted",
    [COUNT_ESTIMATED] = "estimated",
    [COUNT_EXACT] = "counted",
};

static bool has_value(const struct counter_total *total)
{
    return total->state >= COUNT_ESTIMATED;
}

static double seconds_of(const struct stat_result *result)
{
    return (double)MAX(result->duration_ns, 1) / NS_PER_S;
}

static void print_figure(FILE *file, double figure, int decimals)
{
    if (figure >= 1000)
        fprintf(file, " %15s", format_count((uint64_t)(figure + 0.5)).text);
    else
        fprintf(file, " %15.*f", decimals, figure);
}

static void print_remark(const struct stat_result *result, enum count_kind kind, FILE *file)
{
    const struct counter_total *total = &result->of[kind];
    uint64_t cycles = result->of[COUNT_CYCLES].value;

    if (kind == COUNT_CPU_TIME)
        fprintf(file, "   %.2f CPUs", (double)total->value / NS_PER_S / seconds_of(result));
    if (kind == COUNT_INSTRUCTIONS && cycles)
        fprintf(file, "   %.2f a cycle", (double)total->value / cycles);
    if (total->state == COUNT_ESTIMATED)
        fprintf(file, "   (%s)", state_names[total->state]);
}

static void print_row(const struct stat_result *result, enum count_kind kind, FILE *file)
{
    const struct counter_total *total = &result->of[kind];
    double value = (double)total->value / (kind == COUNT_CPU_TIME ? NS_PER_MS : 1);

    fprintf(file, "%-16s", names[kind].label);
    if (!has_value(total)) {
        fprintf(file, " %15s\n", state_names[total->state]);
        return;
    }
    print_figure(file, value, kind == COUNT_CPU_TIME ? 2 : 0);
    print_figure(file, value / seconds_of(result), 1);
    if (result->tasks)
        print_figure(file, value / result->tasks, 2);
    print_remark(result, kind, file);
    fputc('\n', file);
}

void stat_print_text(const struct stat_result *result, FILE *file)
{
    fprintf(file, "%s: %.2f s", result->subject, seconds_of(result));
    if (result->tasks)
        fprintf(file, ", %s BPU task%s", format_count(result->tasks).text, result->tasks == 1 ? "" : "s");
    fprintf(file, "\n\n%-16s %15s %15s", "", "IN ALL", "PER SECOND");
    if (result->tasks)
        fprintf(file, " %15s", "PER TASK");
    fputc('\n', file);
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++)
        print_row(result, kind, file);
}

static void add_counter(struct json_writer *json, const struct stat_result *result, enum count_kind kind)
{
    const struct counter_total *total = &result->of[kind];
    uint64_t value = total->value / (kind == COUNT_CPU_TIME ? NS_PER_US : 1);

    json_open(json, names[kind].key, '{');
    json_text(json, "status", state_names[total->state]);
    if (has_value(total)) {
        json_integer(json, "total", value);
        json_number(json, "per_second", value / seconds_of(result));
    }
    if (has_value(total) && result->tasks)
        json_number(json, "per_task", (double)value / result->tasks);
    json_close(json, '}');
}

void stat_print_json(const struct stat_result *result, FILE *file)
{
    struct json_writer *json = &(struct json_writer){.to = file, .folded_levels = 2};

    json_open(json, NULL, '{');
    json_text(json, "subject", result->subject);
    json_number(json, "seconds", seconds_of(result));
    if (result->tasks)
        json_integer(json, "tasks", result->tasks);
    json_open(json, "counters", '{');
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++)
        add_counter(json, result, kind);
    json_close(json, '}');
    json_close(json, '}');
}
