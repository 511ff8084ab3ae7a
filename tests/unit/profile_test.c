#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "analysis/profile/bars.h"
#include "analysis/profile/formats.h"
#include "analysis/profile/phase_filter.h"
#include "lib/perf/counters.h"
#include "lib/stacks/function_list.h"

static void names_are_shortened_as_programmers_say_them(void **state)
{
    static const char *const names[][2] = {
        {"memcpy@GLIBC_2.14", "memcpy"},
        {"_ZN2cv6resizeEii", "cv::resize"},
        {"_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f"},
        {"_ZN1a1fIiEEiT_", "a::f<int>"},
        {"_ZNK1aclEi", "a::operator()"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *name = short_function_name(names[i][0]);

        assert_string_equal(name, names[i][1]);
        free(name);
    }
}

static void a_symbol_is_found_only_within_its_size(void **state)
{
    struct symbols symbols = {0};

    (void)state;
    symbols_add(&symbols, 100, 110, "__libc_write");
    symbols_add(&symbols, 100, 110, "write");
    assert_string_equal(symbols_find(&symbols, 109)->name, "write");
    assert_null(symbols_find(&symbols, 110));
    free(symbols.all.items);
}

static void a_pattern_splits_at_the_colon_that_is_not_cpp(void **state)
{
    struct function_pattern pattern = pattern_parse("libcv:cv::resize");

    (void)state;
    assert_string_equal(pattern.function, "cv::resize");
    assert_true(pattern_matches_file(&pattern, "/usr/lib/libcv.so.4"));
    assert_false(pattern_matches_file(&pattern, "/usr/lib/libcv_extra.so.4"));
    free(pattern.library);
    assert_null(pattern_parse("cv::resize").library);
    assert_null(pattern_parse("name[abi:cxx11]()").library);
}

static void add_phase(struct phase_filter *filter, enum phase phase, uint32_t thread, uint64_t from,
                      uint64_t to)
{
    phase_filter_add_phase(
        filter, &(struct profile_record){.time = from, .pid = 1, .thread = thread, .phase = {phase, to}});
}

static void samples_go_to_the_phases_of_their_own_thread(void **state)
{
    struct profile profiles[PHASE_COUNT] = {0};
    struct phase_filter *filter = phase_filter_new(profiles);

    (void)state;
    for (uint64_t time = 0; time < 100; time++)
        phase_filter_add_sample(
            filter, &(struct stack_sample){1, 2 + time % 2, time, 1, .stack = folded_to_stack("a;b")});
    add_phase(filter, PHASE_BETWEEN, 2, 10, 30);
    add_phase(filter, PHASE_BETWEEN, 2, 20, 40);
    add_phase(filter, PHASE_OPERATOR, 4, 0, 100);
    add_phase(filter, PHASE_SLOW_TASK, 0, 50, 60);
    phase_filter_free(filter);
    assert_int_equal(profiles[PHASE_BETWEEN].root.total, 15);
    assert_int_equal(profiles[PHASE_OPERATOR].root.total, 0);
    assert_int_equal(profiles[PHASE_SLOW_TASK].root.total, 10);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        profile_clear(&profiles[phase]);
}

static void a_sleep_counts_for_its_part_inside_a_phase(void **state)
{
    struct profile profiles[PHASE_COUNT] = {[PHASE_BETWEEN].off_cpu = true};
    struct phase_filter *filter = phase_filter_new(profiles);

    (void)state;
    add_phase(filter, PHASE_BETWEEN, 2, 10, 30);
    phase_filter_add_sample(filter, &(struct stack_sample){1, 2, 25, 100, .stack = folded_to_stack("a;b")});
    phase_filter_free(filter);
    assert_int_equal(profiles[PHASE_BETWEEN].root.total, 5);
    profile_clear(&profiles[PHASE_BETWEEN]);
}

struct bar_sink {
    struct sink sink;
    struct bar_reader reader;
};

static void take_bar(struct sink *sink, const struct item *item)
{
    bar_reader_take(&CONTAINER_OF(sink, struct bar_sink, sink)->reader, item->stack_bar);
}

static const struct stack *call(const struct stack *caller, const char *name)
{
    return stack_push(caller, stack_frame_of(STACK_FRAME_USER, name, "app"));
}

static uint64_t own_weight(const struct profile *profile, const struct stack *stack)
{
    const struct profile_node *node = table_get(&profile->nodes, 0, (uintptr_t)stack);

    return node ? node->self : 0;
}

static void bars_give_the_profile_back_without_its_slivers(void **state)
{
    const struct stack *top = call(stack_push(NULL, stack_frame_of(STACK_FRAME_THREAD, "app", "")), "main");
    struct bar_sink sink = {.sink.take = take_bar};
    struct profile profile = {0};

    (void)state;
    profile_add(&profile, call(call(top, "a"), "leaf"), 6000, 1);
    profile_add(&profile, call(top, "b"), 3000, 1);
    profile_add(&profile, call(top, "sliver"), 1, 1);
    bars_send(&profile, PHASE_BETWEEN, (struct span){NS_PER_S, 2 * NS_PER_S}, &sink.sink);
    assert_int_equal(sink.reader.profile.root.total, 9001);
    assert_int_equal(own_weight(&sink.reader.profile, call(call(top, "a"), "leaf")), 6000);
    assert_int_equal(own_weight(&sink.reader.profile, call(top, "b")), 3000);
    assert_int_equal(own_weight(&sink.reader.profile, top), 1);
    profile_clear(&profile);
    profile_clear(&sink.reader.profile);
}

static void a_shared_counter_is_scaled_up_and_says_so(void **state)
{
    struct counter_total total = {COUNT_EXACT, 0};

    (void)state;
    counter_add(&total, &(struct counter_reading){.enabled_ns = 10});
    assert_int_equal(total.state, COUNT_NOT_COUNTED);
    counter_add(&total, &(struct counter_reading){.value = 50, .enabled_ns = 40, .running_ns = 10});
    assert_int_equal(total.state, COUNT_ESTIMATED);
    assert_int_equal(total.value, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_shortened_as_programmers_say_them),
        cmocka_unit_test(a_symbol_is_found_only_within_its_size),
        cmocka_unit_test(a_pattern_splits_at_the_colon_that_is_not_cpp),
        cmocka_unit_test(samples_go_to_the_phases_of_their_own_thread),
        cmocka_unit_test(a_sleep_counts_for_its_part_inside_a_phase),
        cmocka_unit_test(bars_give_the_profile_back_without_its_slivers),
        cmocka_unit_test(a_shared_counter_is_scaled_up_and_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
