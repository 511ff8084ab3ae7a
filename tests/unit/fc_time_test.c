#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "app/doctor/fc_time.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define WALL_CLOCK_OFFSET (1700000000 * NS_PER_S)
#define HEADER "index\tid:hwid\t\tgroup\tprio\ts_time\te_time\tr_time\n"

/* Two FCs of 4 ms that were handed over in the same millisecond, and one on another core. */
static struct run runs[] = {
    {.core = 0, .start = 5000300 * US, .end = 5004300 * US},
    {.core = 0, .start = 5004300 * US, .end = 5008300 * US, .queue_ns = 3800 * US},
    {.core = 1, .start = 5000400 * US, .end = 5007000 * US},
};

static struct fc_comparison compare(const char *text)
{
    return fc_time_compare(text, 0, &(run_array){runs, COUNT_OF(runs), COUNT_OF(runs)}, WALL_CLOCK_OFFSET);
}

static void assert_both_match(const char *text)
{
    struct fc_comparison result = compare(text);

    assert_int_equal(result.listed, 2);
    assert_int_equal(result.matched, 2);
    assert_in_range(result.median_error_ns, 9900, 10100);
    assert_int_equal(result.worst_error_ns, 30 * US);
    assert_int_equal(result.our_core_ns, 4 * MS);
    assert_in_range(result.driver_core_ns, 3 * MS, 5 * MS);
}

static void rows_on_the_wall_clock_match(void **state)
{
    (void)state;
    assert_both_match(HEADER "7\t1:9\t0:812\t0\t1700000005000\t1700000005004\t3990us\n"
                             "8\t2:10\t0:812\t0\t1700000005000\t1700000005008\t7770us\n");
}

static void rows_on_the_monotonic_clock_match(void **state)
{
    (void)state;
    assert_both_match(HEADER "7\t1:9\t0:812\t0\t5000\t5004\t3990us\n8\t2:10\t0:812\t0\t5000\t5008\t7770us");
}

static void an_older_driver_pads_with_spaces(void **state)
{
    (void)state;
    assert_both_match("index id:hwid   \tgroup \tprio  \tstart_time\tend_time  \texe_time\n"
                      "7     1:9         \t0:812   0     \t5000      \t5004      \t3990us\n"
                      "8     2:10        \t0:812   0     \t5000      \t5008      \t7770us\n");
}

static void a_run_matches_once_and_only_at_its_time(void **state)
{
    struct fc_comparison result = compare(HEADER "1\t1:1\t0:1\t0\t4000\t4004\t4000us\n"
                                                 "2\t1:2\t0:1\t0\t5000\t5004\t4000us\n"
                                                 "3\t1:3\t0:1\t0\t5000\t5007\t6600us\n"
                                                 "4\t1:4\t0:1\t0\t5000\t5007\t6600us\n");

    (void)state;
    assert_int_equal(result.listed, 4);
    assert_int_equal(result.matched, 2);
    assert_int_equal(result.worst_error_ns, 1200 * US);
}

static void other_text_has_no_rows(void **state)
{
    static const char *const texts[] = {"", "\n\n", HEADER, "Alloc debug buffer failed!\n", "1\t2:3\t4"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(compare(texts[i]).listed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_on_the_wall_clock_match),
        cmocka_unit_test(rows_on_the_monotonic_clock_match),
        cmocka_unit_test(an_older_driver_pads_with_spaces),
        cmocka_unit_test(a_run_matches_once_and_only_at_its_time),
        cmocka_unit_test(other_text_has_no_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
