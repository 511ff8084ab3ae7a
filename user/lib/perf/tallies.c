#include "lib/perf/tallies.h"

#include "lib/base/json_writer.h"
#include "lib/base/units.h"

static const struct {
    const char *label, *key;
} names[TALLY_COUNT] = {
    [TALLY_CPU_TIME] = {"CPU time, ms", "cpu_time_us"},
    [TALLY_CONTEXT_SWITCHES] = {"context switches", "context_switches"},
    [TALLY_MIGRATIONS] = {"migrations", "migrations"},
    [TALLY_PAGE_FAULTS] = {"page faults", "page_faults"},
    [TALLY_MAJOR_FAULTS] = {"major faults", "major_faults"},
    [TALLY_CYCLES] = {"cycles", "cycles"},
    [TALLY_INSTRUCTIONS] = {"instructions", "instructions"},
    [TALLY_BRANCH_MISSES] = {"branch misses", "branch_misses"},
    [TALLY_CACHE_MISSES] = {"cache misses", "cache_misses"},
};

static const char *const state_names[] = {
    [TALLY_NOT_SUPPORTED] = "not supported",
    [TALLY_NOT_PERMITTED] = "not permitted",
    [TALLY_NOT_COUNTED] = "not counted",
    [TALLY_ESTIMATED] = "estimated",
    [TALLY_EXACT] = "counted",
};

static bool has_value(const struct tally *tally)
{
    return tally->state >= TALLY_ESTIMATED;
}

static double seconds_of(const struct tallies *tallies)
{
    return (double)MAX(tallies->duration_ns, 1) / NS_PER_S;
}

static void print_figure(FILE *file, double figure, int decimals)
{
    if (figure >= 1000)
        fprintf(file, " %15s", format_count((uint64_t)(figure + 0.5)).text);
    else
        fprintf(file, " %15.*f", decimals, figure);
}

static void print_remark(const struct tallies *tallies, enum tally_kind kind, FILE *file)
{
    const struct tally *tally = &tallies->of[kind];
    uint64_t cycles = tallies->of[TALLY_CYCLES].value;

    if (kind == TALLY_CPU_TIME)
        fprintf(file, "   %.2f CPUs", (double)tally->value / NS_PER_S / seconds_of(tallies));
    if (kind == TALLY_INSTRUCTIONS && cycles)
        fprintf(file, "   %.2f a cycle", (double)tally->value / cycles);
    if (tally->state == TALLY_ESTIMATED)
        fprintf(file, "   (%s)", state_names[tally->state]);
}

static void print_row(const struct tallies *tallies, enum tally_kind kind, FILE *file)
{
    const struct tally *tally = &tallies->of[kind];
    double value = (double)tally->value / (kind == TALLY_CPU_TIME ? NS_PER_MS : 1);

    fprintf(file, "%-16s", names[kind].label);
    if (!has_value(tally)) {
        fprintf(file, " %15s\n", state_names[tally->state]);
        return;
    }
    print_figure(file, value, kind == TALLY_CPU_TIME ? 2 : 0);
    print_figure(file, value / seconds_of(tallies), 1);
    if (tallies->tasks)
        print_figure(file, value / tallies->tasks, 2);
    print_remark(tallies, kind, file);
    fputc('\n', file);
}

void tallies_print_text(const struct tallies *tallies, FILE *file)
{
    fprintf(file, "%s: %.2f s", tallies->subject, seconds_of(tallies));
    if (tallies->tasks)
        fprintf(file, ", %s BPU task%s", format_count(tallies->tasks).text, tallies->tasks == 1 ? "" : "s");
    fprintf(file, "\n\n%-16s %15s %15s", "", "IN ALL", "PER SECOND");
    if (tallies->tasks)
        fprintf(file, " %15s", "PER TASK");
    fputc('\n', file);
    for (enum tally_kind kind = 0; kind < TALLY_COUNT; kind++)
        print_row(tallies, kind, file);
}

static void add_counter(struct json_writer *json, const struct tallies *tallies, enum tally_kind kind)
{
    const struct tally *tally = &tallies->of[kind];
    uint64_t value = tally->value / (kind == TALLY_CPU_TIME ? NS_PER_US : 1);

    json_open(json, names[kind].key, '{');
    json_text(json, "status", state_names[tally->state]);
    if (has_value(tally)) {
        json_integer(json, "total", value);
        json_number(json, "per_second", value / seconds_of(tallies));
    }
    if (has_value(tally) && tallies->tasks)
        json_number(json, "per_task", (double)value / tallies->tasks);
    json_close(json, '}');
}

void tallies_print_json(const struct tallies *tallies, FILE *file)
{
    struct json_writer *json = &(struct json_writer){.to = file, .folded_levels = 2};

    json_open(json, NULL, '{');
    json_text(json, "subject", tallies->subject);
    json_number(json, "seconds", seconds_of(tallies));
    if (tallies->tasks)
        json_integer(json, "tasks", tallies->tasks);
    json_open(json, "counters", '{');
    for (enum tally_kind kind = 0; kind < TALLY_COUNT; kind++)
        add_counter(json, tallies, kind);
    json_close(json, '}');
    json_close(json, '}');
}
