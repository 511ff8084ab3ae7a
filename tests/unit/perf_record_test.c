/* The same records under each layout of the fields that identify them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/perf/record.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define ALL_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct raw_record {
    struct perf_event_header header;
    uint64_t words[8];
};

static void a_fork_is_of_the_child_whatever_follows_it(void **state)
{
    struct raw_record timed = {{PERF_RECORD_FORK, 0, 40}, {PAIR(7, 5), PAIR(8, 6), 1, 900}};
    struct raw_record full = {{PERF_RECORD_FORK, 0, 56}, {PAIR(7, 5), PAIR(8, 6), 1, PAIR(5, 6), 900, 3}};
    struct perf_record records[] = {perf_record_decode(&timed.header, PERF_SAMPLE_TIME),
                                    perf_record_decode(&full.header, ALL_FIELDS)};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        assert_int_equal(records[i].kind, PERF_FORK);
        assert_int_equal(records[i].time, 900);
        assert_int_equal(PAIR(records[i].pid, records[i].thread), PAIR(7, 8));
        assert_int_equal(PAIR(records[i].parent.pid, records[i].parent.thread), PAIR(5, 6));
    }
    assert_int_equal(records[1].cpu, 3);
    assert_int_equal(perf_record_time(&full.header, ALL_FIELDS), 900);
}

static void a_sample_starts_with_its_thread_and_a_loss_with_its_count(void **state)
{
    struct raw_record sample = {{PERF_RECORD_SAMPLE, 0, 48}, {PAIR(5, 6), 900, 3, 41, 42}};
    struct raw_record loss = {{PERF_RECORD_LOST, 0, 40}, {1, 17, PAIR(5, 6), 901}};
    struct perf_record record = perf_record_decode(&sample.header, ALL_FIELDS);

    (void)state;
    assert_int_equal(record.thread, 6);
    assert_int_equal(record.time, 900);
    assert_int_equal(record.sample[0], 41);
    record = perf_record_decode(&loss.header, PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
    assert_int_equal(record.kind, PERF_LOSS);
    assert_int_equal(record.lost, 17);
    assert_int_equal(record.time, 901);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fork_is_of_the_child_whatever_follows_it),
        cmocka_unit_test(a_sample_starts_with_its_thread_and_a_loss_with_its_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
