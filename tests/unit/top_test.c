#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/top/live.h"

static void read_sensor(struct live *live, const char *name, unsigned second, int degrees)
{
    sink_send(
        live_sink(live), ITEM_COUNTER,
        .counter = &(struct counter){
            .kind = COUNTER_BOARD, .name = name, .time = second * NS_PER_S, .thousandths = degrees * 1000LL});
}

static bool shows(struct live *live, unsigned second, bool as_json, const char *wanted)
{
    char text[4096] = "";
    FILE *to = fmemopen(text, sizeof(text), "w");

    sink_send(live_sink(live), ITEM_TICK, .tick = second * NS_PER_S);
    live_refresh(live, as_json, to);
    fclose(to);
    return strstr(text, wanted);
}

static void a_sensor_that_is_no_longer_read_is_not_shown(void **state)
{
    struct live *live = live_new();

    (void)state;
    sink_send(live_sink(live), ITEM_START, .start = &(struct capture_start){.time = NS_PER_S});
    read_sensor(live, "BPU temperature (C)", 1, 90);
    read_sensor(live, "CPU temperature (C)", 1, 50);
    assert_true(shows(live, 15, false, "hottest 90 C"));
    assert_true(shows(live, 15, true, "BPU temperature"));

    read_sensor(live, "CPU temperature (C)", 16, 50);
    assert_true(shows(live, 17, false, "hottest 50 C"));
    assert_true(shows(live, 17, true, "CPU temperature"));
    assert_false(shows(live, 17, true, "BPU temperature"));

    read_sensor(live, "BPU temperature (C)", 18, 90);
    assert_true(shows(live, 18, false, "hottest 90 C"));
    live_free(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sensor_that_is_no_longer_read_is_not_shown)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
