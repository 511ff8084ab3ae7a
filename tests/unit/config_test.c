#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "app/service/config.h"

static struct settings settings;

static bool take_all(void *context, const char *key, const char *value, const char **expected)
{
    (void)context;
    *expected = strcmp(key, "all") == 0 && strcmp(value, "yes") != 0 ? "yes" : NULL;
    return strcmp(key, "all") == 0;
}

static char *parse_bytes(const char *text, size_t size)
{
    settings_free(&settings);
    settings_init(&settings);
    return config_parse("robot.conf", text, size, &settings, &(struct other_keys){take_all, NULL});
}

static void accept(const char *text)
{
    char *error = parse_bytes(text, strlen(text));

    if (error)
        fail_msg("%s", error);
}

static void refuse_bytes(const char *text, size_t size, const char *start)
{
    char *error = parse_bytes(text, size);

    if (!error || strncmp(error, start, strlen(start)) != 0)
        fail_msg("wanted \"%s...\", got \"%s\"", start, error);
    free(error);
}

static void refuse(const char *text, const char *start)
{
    refuse_bytes(text, strlen(text), start);
}

static void every_spelling_means_the_same(void **state)
{
    static const char *const spellings[] = {
        "slow = 50ms\nout-dir = /a b\n",
        "\xef\xbb\xbfslow=50ms\r\nout-dir=/a b\r\n",
        "\xef\xbb\xbf[BPUtraced]\rSLOW = 50 MS\rOut_Dir = \"/a b\"",
        "  slow\t=\t'0.05'  ; why\n\t out dir : /a b   # where\n\n\n",
        "--slow = \u201c50ms\u201d\n\"out-dir\"\u00a0=\u00a0/a b\n",
        "slow = 1s\n[model x]\nslow = 2s\n[bputraced] # back\nslow = 50ms\nall = yes\nout-dir = /a b",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        accept(spellings[i]);
        assert_int_equal(settings.rules.slow.ns, 50 * NS_PER_MS);
        assert_string_equal(settings.out_dir, "/a b");
    }
}

static void a_comment_sign_can_be_part_of_a_value(void **state)
{
    (void)state;
    accept("out-dir = \"/a ;b #c\" # here\nmetrics = /x#y;z\n");
    assert_string_equal(settings.out_dir, "/a ;b #c");
    assert_string_equal(settings.metrics, "/x#y;z");
}

static void sections_change_the_models_that_match(void **state)
{
    (void)state;
    accept("slow = 3X\n[Model \"YOLO*\"]\nslow = 40ms\nsilent = off\n[model yolov5]\nslow = 9ms\n"
           "[model net[0]]\nerrors = No\n");
    assert_true(settings_rules_for(&settings, "stereo").slow.times == 3);
    assert_int_equal(settings_rules_for(&settings, "yolov8").slow.ns, 40 * NS_PER_MS);
    assert_true(settings_rules_for(&settings, "yolov8").slow.times == 0);
    assert_int_equal(settings_rules_for(&settings, "yolov5").slow.ns, 9 * NS_PER_MS);
    assert_true(settings_rules_for(&settings, "yolov5").silent.times == 0);
    assert_false(settings_rules_for(&settings, "net[0]").errors);
    assert_true(settings_rules_for(&settings, "net").errors);
}

static void long_names_and_lines_are_not_cut(void **state)
{
    char *path = format_text("/%0900d", 7), *model = format_text("%0100d", 1);
    char *text = format_text("#%05000d\nout-dir = %s\n[model %s]\nslow = 1s\n", 0, path, model);

    (void)state;
    accept(text);
    assert_string_equal(settings.out_dir, path);
    assert_int_equal(settings_rules_for(&settings, model).slow.ns, NS_PER_S);
    model[99] = '2';
    assert_int_equal(settings_rules_for(&settings, model).slow.ns, 0);
    free(text);
    text = format_text("\nmetrics = /%05000d\n", 0);
    refuse(text, "robot.conf:2: metrics: the line is longer");
    free(text);
    free(model);
    free(path);
}

static void an_error_names_the_file_the_line_and_the_key(void **state)
{
    (void)state;
    refuse("# one\r\n\r\nSlow = fast\r\nsilent = ?", "robot.conf:3: Slow takes a time such as 50ms");
    refuse("# one\r[model a]\r\r\xc2\xa0[b]", "robot.conf:4: there is no section [b].");
    refuse_bytes("\n\r\nslow = 1s\0", 13, "robot.conf:3: this is not plain text.");
    refuse("slow = 0,5s", "robot.conf:1: slow takes");
    refuse("slow = 1x", "robot.conf:1: slow takes");
    refuse("slow =", "robot.conf:1: slow takes");
    refuse("memory = 8", "robot.conf:1: memory takes a size from 256K");
    refuse("all = maybe", "robot.conf:1: all takes yes, not \"maybe\"");
    refuse("\nslwo = 1s", "robot.conf:2: there is no key slwo.");
    refuse("slow 1s\nbad = 1", "robot.conf:1: slow 1s: write a line as key = value.");
    refuse("out-dir = \"/a", "robot.conf:1: out-dir: the quotes");
    refuse("[yolo]\n", "robot.conf:1: there is no section [yolo].");
    refuse("[model a\n", "robot.conf:1: [model a: a section's line must end");
    refuse("[model a]\nmemory = 8M", "robot.conf:2: memory is not a key for a model");
    refuse("[model a]\nslow = \033[2J", "robot.conf:2: slow takes");
    refuse_bytes("\xff\xfes\0l\0", 6, "robot.conf:1: this is not plain text. Save the file as UTF-8.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_means_the_same),
        cmocka_unit_test(a_comment_sign_can_be_part_of_a_value),
        cmocka_unit_test(sections_change_the_models_that_match),
        cmocka_unit_test(long_names_and_lines_are_not_cut),
        cmocka_unit_test(an_error_names_the_file_the_line_and_the_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
