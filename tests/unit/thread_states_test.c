#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "model/decoder/thread_states.h"
#include "sources/bpu/events.h"

#define MS NS_PER_MS
#define PID 7
#define CALLER 8
#define WORKER 9
#define BYSTANDER 10

struct bench {
    struct sink sink;
    struct thread_states states;
    uint64_t drawn_ns[THREAD_STATE_COUNT];
    bool blind_to_wakeups;
};

static void take_item(struct sink *sink, const struct item *item)
{
    const struct thread_state *state = item->thread_state;

    CONTAINER_OF(sink, struct bench, sink)->drawn_ns[state->kind] += state->to - state->from;
}

static void send(struct bench *bench, struct event event)
{
    event.pid = PID;
    thread_states_take(&bench->states, &event, &bench->sink);
}

/* Times are in ms from here on. */
static void sleep_between(struct bench *bench, uint32_t thread, uint64_t from, uint64_t to, uint64_t longest,
                          uint64_t likely)
{
    send(bench,
         (struct event){.type = NOTE_OFF_CPU,
                        .time = to * MS,
                        .tid = thread,
                        .value = {from * MS, false, longest * MS, likely * MS, !bench->blind_to_wakeups}});
}

static void preempt_between(struct bench *bench, uint32_t thread, uint64_t from, uint64_t to)
{
    send(bench, (struct event){.type = NOTE_OFF_CPU,
                               .time = to * MS,
                               .tid = thread,
                               .value = {from * MS, true, 0, 0, !bench->blind_to_wakeups}});
}

static int set_up(void **state)
{
    static struct bench bench;

    bench = (struct bench){.sink.take = take_item};
    send(&bench, (struct event){.type = NOTE_SWITCHES, .value = {true}});
    send(&bench, (struct event){.type = EVENT_WAIT, .tid = CALLER});
    send(&bench, (struct event){.type = EVENT_OPERATOR, .tid = WORKER});
    sleep_between(&bench, CALLER, 1, 2, 0, 0);
    *state = &bench;
    return 0;
}

static int tear_down(void **state)
{
    thread_states_clear(&((struct bench *)*state)->states);
    return 0;
}

/* It starts at 100 after 90 of the caller's own, and its one step runs until 110. */
static struct task_states states_of_task(struct bench *bench, enum step_kind kind, uint64_t result)
{
    struct step step = {
        .kind = kind, .thread = WORKER, .begin = 100 * MS, .start = 100 * MS, .end = 110 * MS};
    struct task task = {.pid = PID,
                        .thread = CALLER,
                        .result_thread = CALLER,
                        .start = 100 * MS,
                        .asked = 100 * MS,
                        .result = result * MS,
                        .has_between = true,
                        .between_ns = 90 * MS,
                        .steps = &step,
                        .step_count = 1};

    thread_states_describe(&bench->states, &task);
    return task.states;
}

static void the_time_between_tasks_is_split(void **state)
{
    sleep_between(*state, CALLER, 5, 30, 0, 0);
    preempt_between(*state, CALLER, 40, 50);
    sleep_between(*state, CALLER, 100, 110, 0, 0);

    struct task_states states = states_of_task(*state, STEP_FC, 110);
    assert_true(states.has_between && states.has_wait);
    assert_int_equal(states.between_running_ns, 60 * MS);
    assert_int_equal(states.between_waiting_ns, 10 * MS);
    assert_int_equal(states.wait_ns, 0);
}

static void a_woken_caller_waits_only_after_the_work_has_ended(void **state)
{
    sleep_between(*state, CALLER, 100, 141, 35, 0);

    struct task_states states = states_of_task(*state, STEP_FC, 141);
    assert_int_equal(states.waiter, CALLER);
    assert_int_equal(states.wait_ns, 31 * MS);
}

static void a_caller_that_was_woken_late_did_not_wait(void **state)
{
    sleep_between(*state, CALLER, 100, 141, 0, 0);
    assert_int_equal(states_of_task(*state, STEP_FC, 141).wait_ns, 0);
}

static void a_preempted_operator_is_blamed_on_its_thread(void **state)
{
    preempt_between(*state, WORKER, 102, 108);
    preempt_between(*state, CALLER, 100, 109);

    struct task_states states = states_of_task(*state, STEP_OPERATOR, 110);
    assert_int_equal(states.waiter, WORKER);
    assert_int_equal(states.wait_ns, 6 * MS);
}

static void what_was_not_seen_is_left_out(void **state)
{
    struct bench *bench = *state;

    bench->blind_to_wakeups = true;
    sleep_between(bench, CALLER, 100, 141, 0, 0);
    assert_false(states_of_task(bench, STEP_FC, 141).has_wait);
    send(bench, (struct event){.type = NOTE_SWITCHES, .time = 142 * MS});
    assert_false(states_of_task(bench, STEP_FC, 141).has_between);
}

static void only_the_runtimes_threads_are_drawn(void **state)
{
    struct bench *bench = *state;

    sleep_between(bench, CALLER, 10, 30, 5, 5);
    sleep_between(bench, BYSTANDER, 10, 30, 5, 5);
    assert_int_equal(bench->drawn_ns[THREAD_RUNNING], 8 * MS);
    assert_int_equal(bench->drawn_ns[THREAD_WAITING], 5 * MS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_time_between_tasks_is_split),
        TEST(a_woken_caller_waits_only_after_the_work_has_ended),
        TEST(a_caller_that_was_woken_late_did_not_wait),
        TEST(a_preempted_operator_is_blamed_on_its_thread),
        TEST(what_was_not_seen_is_left_out),
        TEST(only_the_runtimes_threads_are_drawn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
