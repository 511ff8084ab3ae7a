#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/report/state.h"
#include "analysis/stats/charts.h"
#include "lib/base/names.h"

#define MS NS_PER_MS
#define EPOCH NS_PER_S

static uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*state >> 24) % limit;
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void percentiles_are_nearest_rank_to_half_a_percent(void **state)
{
    struct histogram histogram = {0};
    uint64_t values[1001], seed = 1;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        histogram_add(&histogram, values[i] = random_below(&seed, 2ULL << i % 40));
    qsort(values, COUNT_OF(values), sizeof(values[0]), compare_numbers);
    for (unsigned percent = 1; percent <= 100; percent++) {
        uint64_t exact = values[(COUNT_OF(values) * percent + 99) / 100 - 1];

        assert_in_range(histogram_percentile(&histogram, percent), exact - exact / 200, exact + exact / 200);
    }
    histogram_free(&histogram);
}

static void coverage_counts_overlapping_spans_once(void **state)
{
    static bool covered[100000];
    struct coverage coverage = {0};
    uint64_t seed = 1, expected = 0;

    (void)state;
    for (uint64_t now = 1; now < COUNT_OF(covered) - 200; now += 10) {
        uint64_t from = now + random_below(&seed, 100), to = from + random_below(&seed, 15);

        coverage_add(&coverage, (struct span){from, to});
        for (; from < to; covered[from++] = true)
            expected += !covered[from];
    }
    assert_true(coverage.settled > 0);
    assert_int_equal(coverage.total, expected);
}

/* Sends a task that only runs on core 0, and returns its end. */
static uint64_t send_task(struct report *report, const char *model, uint32_t pid, int64_t id, uint64_t start,
                          uint64_t bpu_ns)
{
    uint64_t end = start + bpu_ns;
    struct step fc = {.kind = STEP_FC, .begin = start, .start = start, .end = end};
    struct task task = {.pid = pid,
                        .thread = pid,
                        .id = id,
                        .model = model,
                        .status = STATUS_OK,
                        .pairing = PAIRING_ORDER,
                        .begin = start,
                        .start = start,
                        .result = end,
                        .release = end,
                        .end = end,
                        .part_ns[PART_BPU] = bpu_ns,
                        .steps = &fc,
                        .step_count = 1};
    struct run run = {.pid = pid, .task_id = id, .model = model, .start = start, .end = end};

    sink_send(report_sink(report), ITEM_TASK, .task = &task);
    sink_send(report_sink(report), ITEM_RUN, .run = &run);
    sink_send(report_sink(report), ITEM_TICK, .tick = end);
    return end;
}

static struct report *begin_report(const struct report_options *options)
{
    struct report *report = report_new(options);

    sink_send(report_sink(report), ITEM_START, .start = &(struct capture_start){.time = EPOCH});
    return report;
}

static void end_report(struct report *report, uint64_t time)
{
    sink_send(report_sink(report), ITEM_END, .end = &(struct capture_end){.time = time});
}

static void the_summary_names_the_limit_the_incident_and_the_guess(void **state)
{
    struct report *report = begin_report(NULL);
    uint64_t now = EPOCH;
    char *text;
    size_t size;

    (void)state;
    for (int id = 0; id < 100; id++)
        now = send_task(report, "net", 7, id, now + 30 * MS, id == 40 ? 200 * MS : 8 * MS);
    end_report(report, now);

    FILE *to = open_memstream(&text, &size);
    report_print_text(report, to);
    fclose(to);
    assert_non_null(strstr(text, "1 process, 100 tasks, 0 events lost"));
    assert_non_null(strstr(text, "The time between tasks limits it"));
    assert_non_null(strstr(text, "net #40 held core 0 for 200 ms (usual 8.0 ms)"));
    assert_non_null(strstr(text, "paired by order"));
    free(text);
    report_free(report);
}

static void note_incident(void *context, const struct incident *incident)
{
    *(int64_t *)context = incident->culprit.task.id;
}

static void a_live_incident_is_told_within_three_seconds(void **state)
{
    int64_t told = NO_TASK;
    struct report *report =
        begin_report(&(struct report_options){.on_incident = note_incident, .context = &told});
    uint64_t now = EPOCH;
    int id = 0;

    (void)state;
    for (; id <= 50; id++)
        now = send_task(report, "net", 7, id, now + 30 * MS, id == 50 ? 200 * MS : 8 * MS);
    for (uint64_t until = now + 3 * NS_PER_S; now < until; id++)
        now = send_task(report, "net", 7, id, now + 30 * MS, 8 * MS);
    assert_int_equal(told, 50);
    report_free(report);
}

static void a_small_rise_is_an_incident_only_if_it_lasts(void **state)
{
    struct report *report = begin_report(NULL);
    uint64_t now = EPOCH;

    (void)state;
    for (int id = 0; id < 1000; id++)
        now = send_task(report, "net", 7, id, now + MS, id == 400 || id >= 600 ? 8 * MS : 4 * MS);
    end_report(report, now);

    assert_int_equal(report->detector.incidents.kept.count, 1);
    assert_int_equal(report->detector.incidents.kept.items[0]->culprit.task.id, 600);
    assert_int_equal(report->detector.incidents.kept.items[0]->culprit.cause, CAUSE_BPU);
    report_free(report);
}

static void charts_keep_one_stall_however_wide_their_bins_grow(void **state)
{
    struct charts charts = {0};
    struct bin all = {0};

    (void)state;
    for (uint64_t i = 0; i < 100000; i++)
        charts_add_value(&charts, &charts, i * 10 * MS, i == 777 ? 500 : 1);
    for (size_t i = 0; i < BIN_COUNT; i++)
        bin_merge(&all, &charts_find(&charts, &charts)->bins[i]);
    assert_int_equal(all.count, 100000);
    assert_int_equal(charts_find(&charts, &charts)->bins[7770 * MS / charts_bin_ns(&charts)].most, 500);
    charts_free(&charts);
}

static void models_processes_and_incidents_are_bounded(void **state)
{
    struct report *report = begin_report(NULL);
    uint64_t now = EPOCH;
    char name[16];

    (void)state;
    for (int id = 0; id < 10000; id++) {
        snprintf(name, sizeof(name), "net%d", id);
        now = send_task(report, name_from(name), id + 1, id, now, MS);
    }
    for (int id = 0; id < 100 * (INCIDENT_LIMIT + 10); id++)
        now = send_task(report, "net0", 1, id, now + MS, id % 100 == 50 ? 50 * MS + id : MS);
    end_report(report, now);

    assert_int_equal(report->models.list.count, MODEL_LIMIT + 1);
    assert_int_equal(models_find(&report->models, OTHER_NAME)->counters.tasks, 10000 - MODEL_LIMIT);
    assert_int_equal(table_count(&report->processes), PROCESS_LIMIT);
    assert_int_equal(report->detector.incidents.kept.count, INCIDENT_LIMIT);
    assert_int_equal(report->detector.incidents.left_out, 10);
    assert_int_equal(report->detector.incidents.kept.items[0]->culprit.task.id,
                     100 * (INCIDENT_LIMIT + 9) + 50);
    report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_nearest_rank_to_half_a_percent),
        cmocka_unit_test(coverage_counts_overlapping_spans_once),
        cmocka_unit_test(the_summary_names_the_limit_the_incident_and_the_guess),
        cmocka_unit_test(a_live_incident_is_told_within_three_seconds),
        cmocka_unit_test(a_small_rise_is_an_incident_only_if_it_lasts),
        cmocka_unit_test(charts_keep_one_stall_however_wide_their_bins_grow),
        cmocka_unit_test(models_processes_and_incidents_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
