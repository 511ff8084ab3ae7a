/* From made-up samples and tasks, through notes, to the sentences of a finding. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/profile/hotspot_sums.h"
#include "analysis/report/findings.h"
#include "lib/base/names.h"

#define MS NS_PER_MS
#define PID 7
#define WORKER 8
#define FEEDER 9

static struct report *report;
static struct finding finding;
static struct profile_source source;
static struct hotspot_sums sums;
static uint64_t now;
static struct task next_task;
static bool sees_wakeups;

static int begin(void **state)
{
    (void)state;
    report = report_new(NULL);
    now = NS_PER_S;
    finding = (struct finding){0};
    next_task = (struct task){0};
    sums = (struct hotspot_sums){.source = &source};
    sees_wakeups = true;
    sink_send(report_sink(report), ITEM_START, .start = &(struct capture_start){.time = now});
    return 0;
}

static int end(void **state)
{
    (void)state;
    finding_free(&finding);
    report_free(report);
    hotspot_sums_clear(&sums);
    return 0;
}

/* As in "main;save;libc.so.6|write". A function with no file is the program's. */
static struct place place_of(const char *text)
{
    const struct stack *stack = stack_push(NULL, stack_frame_of(STACK_FRAME_THREAD, "app", ""));
    char *copy = copy_text(text), *rest = copy;

    for (char *name; (name = strsep(&rest, ";"));) {
        const char *module = strchr(name, '|') ? strsep(&name, "|") : "app";

        stack = stack_push(stack, stack_frame_of(STACK_FRAME_USER, name, module));
    }
    free(copy);
    return place_of_stack(stack, &source);
}

static void add_sample(uint32_t thread, const char *stack, uint64_t ns, struct placed_sample sample)
{
    sample.sample = (struct stack_sample){PID, thread, now, ns, .off_cpu = sample.sample.off_cpu};
    sample.place = place_of(stack);
    hotspot_sums_add(&sums, &sample);
}

static void run(const char *stack, uint64_t ns)
{
    add_sample(WORKER, stack, ns, (struct placed_sample){0});
    next_task.states.between_running_ns += ns;
    next_task.between_ns += ns;
    now += ns;
}

static void sleep_with(const char *stack, uint64_t ns, struct placed_sample sample)
{
    sample.sample.off_cpu = true;
    add_sample(WORKER, stack, ns, sample);
    next_task.between_ns += ns;
    now += ns;
}

static void sleep_in(const char *stack, uint64_t ns)
{
    sleep_with(stack, ns, (struct placed_sample){0});
}

/* The thread sleeps through the task, which must not count as a wait between tasks. */
static void infer(uint64_t ns)
{
    struct task task = next_task;
    struct item item = {ITEM_TASK, .task = &task};

    add_sample(WORKER, "main;libdnn.so|hbDNNWaitTaskDone;libc.so.6|pthread_mutex_lock", ns,
               (struct placed_sample){.sample.off_cpu = true});
    task.pid = PID;
    task.thread = WORKER;
    task.model = name_from("net");
    task.status = STATUS_OK;
    task.pairing = PAIRING_EXACT;
    task.has_between = task.states.has_between = true;
    task.states.has_wait = sees_wakeups;
    task.part_ns[PART_BPU] = ns;
    task.begin = task.start = now;
    task.result = task.release = task.end = now += ns;
    task_set_steps(&task, NULL, 0);
    report_sink(report)->take(report_sink(report), &item);
    hotspot_sums_take_item(&sums, &item);
    next_task = (struct task){.id = task.id + 1};
}

static void take_note(struct stream *stream, const struct event *event)
{
    (void)stream;
    hotspot_take_note(event, report_sink(report));
}

static void conclude(enum reason main_reason, const char *words)
{
    hotspot_sums_settle(&sums, now);
    hotspot_sums_send(&sums, &(struct stream){take_note}, now);
    sink_send(report_sink(report), ITEM_END, .end = &(struct capture_end){.time = now});
    assert_true(finding_make(&finding, report, models_find(&report->models, "net")));
    if (finding.reasons[0] != main_reason || !strstr(finding.text, words))
        fail_msg("wanted %s and \"%s\", got %s: %s", reason_names[main_reason], words,
                 reason_names[finding.reasons[0]], finding.text);
}

static void the_own_function_is_named_and_not_only_memcpy(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        run("libc.so.6|__libc_start_main;main;loop;(anonymous namespace)::decode<float>;libc.so.6|memcpy",
            41 * MS);
        run("libc.so.6|__libc_start_main;main;loop;draw", 5 * MS);
        infer(10 * MS);
    }
    conclude(REASON_OWN_CODE, " decode takes 41.0 ms of those 46.0 ms, mostly in memcpy");
}

static void a_lambda_that_was_inlined_into_its_thread_is_named(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        run("libc.so.6|start_thread;std::thread::_State_impl<std::thread::_Invoker<std::tuple<Node::start("
            "int, "
            "char)::{lambda()#1}> > >::_M_run;std::sort<int*, main::{lambda()#2}>",
            40 * MS);
        infer(10 * MS);
    }
    conclude(REASON_OWN_CODE, " Node::start::lambda takes 40.0 ms of those 40.0 ms");
}

static void the_lines_of_a_python_function_count_together(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        run("main (a.py:30);decode (a.py:12)", 12 * MS);
        run("main (a.py:30);decode (a.py:14)", 10 * MS);
        run("main (a.py:31);draw (a.py:20)", 18 * MS);
        infer(10 * MS);
    }
    conclude(REASON_OWN_CODE, " decode (a.py:12) takes 22.0 ms of those 40.0 ms");
}

static void a_write_is_no_input_even_if_it_keeps_a_rhythm(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++) {
        sleep_in("main;save;libc.so.6|fwrite;libc.so.6|__GI___libc_write", (i % 2 ? 32 : 28) * MS);
        infer((i % 2 ? 12 : 8) * MS);
    }
    conclude(REASON_BLOCKED, "It sleeps for 30.0 ms in save (fwrite, system call write).");
}

static void two_sleeps_in_one_call_are_told_apart_by_their_lengths(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++) {
        sleep_in("main;log;libc.so.6|clock_nanosleep", 12 * MS);
        sleep_in("main;next_frame;libc.so.6|clock_nanosleep", (i % 2 ? 20 : 16) * MS);
        infer((i % 2 ? 12 : 8) * MS);
    }
    conclude(REASON_INPUT, "It is also blocked for 12.0 ms in log");
    assert_in_range(finding.spare_ns, 17.9 * MS, 18.1 * MS);
    assert_true(finding_has_reason(&finding, REASON_BLOCKED));
}

static void time_in_a_camera_stage_is_input(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        stage_send(report_sink(report),
                   &(struct stage){STAGE_CAPTURE, "get", {PID, WORKER}, now, now + 20 * MS, .stream = "0"});
        sleep_in("main;libc.so.6|ioctl", 20 * MS);
        sleep_in("main;libc.so.6|fsync", 5 * MS);
        infer(10 * MS);
    }
    conclude(REASON_INPUT, "blocked for 5.0 ms in main (system call fsync)");
    assert_in_range(finding.spare_ns, 19.7 * MS, 20.1 * MS);
}

static void feed(const char *stack, bool sleeps)
{
    for (int i = 0; i < 100; i++) {
        add_sample(FEEDER, stack, 40 * MS, (struct placed_sample){.sample.off_cpu = sleeps});
        sleep_with("pop;libc.so.6|pthread_cond_wait", 30 * MS, (struct placed_sample){.waker = FEEDER});
        infer(10 * MS);
    }
}

static void a_feeder_with_no_time_to_spare_is_the_limit(void **state)
{
    (void)state;
    feed("feed;convert", false);
    conclude(REASON_OWN_CODE, "convert takes 40.0 ms of those 40.0 ms");
    assert_true(finding.spare_ns == 0);
    assert_string_equal(finding.next, "sudo bputraced flame -t 9");
}

static void a_feeder_that_waits_for_a_camera_is_healthy(void **state)
{
    (void)state;
    feed("feed;libvpf.so.1|hbn_vnode_getframe;libc.so.6|ioctl", true);
    conclude(REASON_INPUT, "thread app (tid 9), which feeds it and sleeps for 100% of its time in feed");
}

/* As with asyncio's executor. The unknown feeder may be slow code of the program's own. */
static void a_queue_with_no_known_feeder_does_not_blame_the_input(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        sleep_with("pop;libc.so.6|pthread_cond_wait", 30 * MS, (struct placed_sample){0});
        infer(10 * MS);
    }
    conclude(REASON_INPUT, "the thread that wakes it, which was not measured");
}

static void wait_beside_rival(uint64_t its_ns)
{
    sees_wakeups = false;
    for (int i = 0; i < 100; i++) {
        run("main;work", 5 * MS);
        sleep_with("main;work", 35 * MS, (struct placed_sample){.polls = 1, .runnable = 1});
        infer(10 * MS);
    }
    hotspot_send_note(&(struct stream){take_note}, &(struct hotspot){{PID, 0},
                                                                     now,
                                                                     HOTSPOT_RIVAL,
                                                                     .stack = "backup",
                                                                     .call = "",
                                                                     .system_call = "",
                                                                     .thread_name = "",
                                                                     .ns = its_ns,
                                                                     .other = 55});
    conclude(REASON_CPU_CONTENTION, "88% waiting for one");
}

static void polls_find_the_waits_that_look_like_sleep(void **state)
{
    (void)state;
    wait_beside_rival(3 * NS_PER_S);
    assert_non_null(strstr(finding.text, "Busy at the time: backup (pid 55)."));
}

static void a_process_that_ran_too_little_is_not_named(void **state)
{
    (void)state;
    wait_beside_rival(NS_PER_S / 2);
    assert_null(strstr(finding.text, "backup"));
}

static void its_own_threads_together_explain_the_waits(void **state)
{
    (void)state;
    for (uint32_t thread = 20; thread < 25; thread++)
        add_sample(thread, "plan", 700 * MS, (struct placed_sample){0});
    wait_beside_rival(4 * NS_PER_S);
    assert_non_null(strstr(finding.text, "the program's own threads, such as thread app (tid 2"));
    assert_null(strstr(finding.text, "backup"));
}

static void a_stripped_function_is_explained(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        run("app+0x10;app+0x2a00", 40 * MS);
        infer(10 * MS);
    }
    conclude(REASON_OWN_CODE, " The stripped function at app+0x2a00 takes 40.0 ms of those 40.0 ms.");
}

static void a_callback_is_not_the_runtimes_own_thread(void **state)
{
    (void)state;
    assert_true(place_of("libc.so.6|start_thread;libdnn.so|work;libc.so.6|poll").is_runtime_thread);
    assert_false(place_of("libc.so.6|start_thread;libdnn.so|work;on_done;libc.so.6|poll").is_runtime_thread);
    assert_false(place_of("main;libdnn.so|wait;libc.so.6|poll").is_runtime_thread);
}

static void a_fixed_row_of_delays_is_no_wait_for_input(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        for (int delay = 0; delay < 4; delay++) {
            sleep_in("main;blink;libc.so.6|usleep", 5 * MS);
            if (i % 10 == 0 && delay == 1)
                run("main;blink", MS);
        }
        infer((10 + i % 2) * MS);
    }
    conclude(REASON_BLOCKED, "in blink");
}

static void a_thread_that_polls_waits_for_input(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        for (int poll = 0; poll < 20 + (i % 3 == 0); poll++)
            sleep_in("main;next_frame;libc.so.6|usleep", MS);
        infer(10 * MS + i % 2 * MS / 10);
    }
    conclude(REASON_INPUT, "sleeps until the next frame, in next_frame");
}

static void a_shipped_copy_of_the_vendors_library_is_not_the_program(void **state)
{
    struct place place = place_of("main;drop;libhbucp.so|hbUCPFree;libhbmem.so.1|mem_free;libc.so.6|munmap");

    (void)state;
    assert_string_equal(place.own->frame->name, "drop");
    assert_string_equal(place.call, "hbUCPFree");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

static void the_lock_inside_a_condition_wait_is_part_of_that_wait(void **state)
{
    (void)state;
    assert_int_equal(place_of("pop;libc.so.6|pthread_cond_wait;libc.so.6|__lll_lock_wait").wait, WAIT_QUEUE);
    assert_int_equal(place_of("pop;libc.so.6|pthread_mutex_lock;libc.so.6|__lll_lock_wait").wait,
                     WAIT_BLOCKING);
}

static void a_join_in_python_is_no_wait_for_input(void **state)
{
    const struct stack *own = stack_push(NULL, stack_frame_of_python("main", "/home/a.py", 3));
    const struct stack_frame *wait = stack_frame_of(STACK_FRAME_USER, "sem_wait", "libc.so.6");
    const struct stack *join =
        stack_push(own, stack_frame_of_python("join", "/usr/lib/python3/threading.py", 9));
    const struct stack *get = stack_push(own, stack_frame_of_python("get", "/usr/lib/python3/queue.py", 9));

    (void)state;
    assert_int_equal(place_of_stack(stack_push(join, wait), &source).wait, WAIT_BLOCKING);
    assert_int_equal(place_of_stack(stack_push(get, wait), &source).wait, WAIT_QUEUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lock_inside_a_condition_wait_is_part_of_that_wait),
        TEST(a_fixed_row_of_delays_is_no_wait_for_input),
        TEST(a_thread_that_polls_waits_for_input),
        TEST(a_shipped_copy_of_the_vendors_library_is_not_the_program),
        cmocka_unit_test(a_join_in_python_is_no_wait_for_input),
        TEST(the_own_function_is_named_and_not_only_memcpy),
        TEST(a_lambda_that_was_inlined_into_its_thread_is_named),
        TEST(the_lines_of_a_python_function_count_together),
        TEST(a_write_is_no_input_even_if_it_keeps_a_rhythm),
        TEST(two_sleeps_in_one_call_are_told_apart_by_their_lengths),
        TEST(time_in_a_camera_stage_is_input),
        TEST(a_feeder_with_no_time_to_spare_is_the_limit),
        TEST(a_feeder_that_waits_for_a_camera_is_healthy),
        TEST(a_queue_with_no_known_feeder_does_not_blame_the_input),
        TEST(polls_find_the_waits_that_look_like_sleep),
        TEST(a_process_that_ran_too_little_is_not_named),
        TEST(its_own_threads_together_explain_the_waits),
        TEST(a_stripped_function_is_explained),
        TEST(a_callback_is_not_the_runtimes_own_thread),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
