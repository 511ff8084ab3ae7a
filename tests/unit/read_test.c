#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "formats/chrome/json.h"
#include "lib/base/units.h"

/* The fields point into a buffer that lasts until the next call. */
static enum json_result parse(struct fields *fields, const char *json)
{
    static char padded[256];
    const char *text = padded;

    memset(padded, 0, sizeof(padded));
    snprintf(padded, sizeof(padded) - sizeof(uint64_t), "%s", json);
    return json_parse_event(&text, fields);
}

static void times_keep_every_nanosecond_however_they_are_spelled(void **state)
{
    static const struct {
        const char *json;
        uint64_t ns;
    } cases[] = {
        {"{\"ts\":1298463567926.001}", 1298463567926001},
        {"{\"ts\":1772373720123456.789}", 1772373720123456789},
        {"{\"ts\":1.5}", 1500},
        {"{\"ts\":\"12\"}", 12000},
        {"{\"ts\":1.25e+3}", 1250000},
        {"{\"ts\":0.30000000000000004}", 300},
        {"{\"ts\":1e300}", 0},
    };
    struct fields fields;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse(&fields, cases[i].json), JSON_OBJECT);
        assert_int_equal(field_time(&fields, FIELD_TIME), cases[i].ns);
    }
}

static void large_ids_and_escaped_names_come_back_whole(void **state)
{
    struct fields fields;

    (void)state;
    parse(&fields,
          "{\"name\":\"a\\\"\\\\\\n\\u00e9\\ud83d\\ude00\\udc00\",\"pid\":1,"
          "\"args\":{\"custom_id\":\"-9223372036854775807\",\"pid\":2,\"thread\":null,\"x\":{\"core\":3}}}");
    assert_string_equal(field_text(&fields, FIELD_NAME), "a\"\\\n\u00e9\U0001f600\ufffd");
    assert_int_equal(field_integer(&fields, ARG_CUSTOM_ID, 0), -INT64_MAX);
    assert_int_equal(field_integer(&fields, FIELD_PID, 0), 1);
    assert_int_equal(field_integer(&fields, ARG_PID, 0), 2);
    assert_false(has_field(&fields, ARG_THREAD) || has_field(&fields, ARG_CORE));
}

static void no_beginning_of_an_event_passes_for_one(void **state)
{
    char event[] = "{\"ph\":\"X\",\"name\":\"a\\\"}\",\"args\":[{\"core\":1}],\"ts\":12}";
    struct fields fields;

    (void)state;
    assert_int_equal(parse(&fields, event), JSON_OBJECT);
    for (size_t length = strlen(event) - 1; length > 0; length--) {
        event[length] = '\0';
        assert_int_equal(parse(&fields, event), JSON_INVALID);
    }
}

static void a_wall_clock_is_read_with_its_offset(void **state)
{
    uint64_t ns;

    (void)state;
    assert_true(parse_wall_clock("2026-03-01T22:02:00.123456+08:00", &ns));
    assert_int_equal(ns, 1772373720123456000);
    assert_true(parse_wall_clock(format_wall_clock(1772373720000001000).text, &ns));
    assert_int_equal(ns, 1772373720000001000);
    assert_false(parse_wall_clock("2026-03-01", &ns));
    assert_false(parse_wall_clock("2026-03-01T14:02:00 soon", &ns));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_keep_every_nanosecond_however_they_are_spelled),
        cmocka_unit_test(large_ids_and_escaped_names_come_back_whole),
        cmocka_unit_test(no_beginning_of_an_event_passes_for_one),
        cmocka_unit_test(a_wall_clock_is_read_with_its_offset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
