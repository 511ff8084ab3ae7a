/* Every FC that ended has a slice on its core, even if the times of its events leave no room for one. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "channel.h"
#include "model/decoder/decoder.h"
#include "sources/bpu/events.h"

#define ORIGIN NS_PER_S
#define WRITER 1
#define READER 2

static struct decoder *decoder;
static struct run runs[8];
static size_t run_count;

static void keep_run(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind != ITEM_RUN)
        return;
    assert_in_range(run_count, 0, COUNT_OF(runs) - 1);
    runs[run_count++] = *item->run;
}

static int begin(void **state)
{
    static struct sink sink = {keep_run};

    (void)state;
    run_count = 0;
    decoder = decoder_new(&sink);
    for (uint32_t pid = 100; pid <= 200; pid += 100)
        stream_note(decoder_stream(decoder), "app", .type = NOTE_PROCESS, .pid = pid, .value = {true, true});
    return 0;
}

static void end(size_t expected_runs)
{
    stream_note(decoder_stream(decoder), "exit", .type = NOTE_END, .time = 2 * ORIGIN);
    decoder_free(decoder);
    assert_int_equal(run_count, expected_runs);
}

static uint64_t at(uint64_t us)
{
    return ORIGIN + us * NS_PER_US;
}

static void assert_has_run(uint32_t pid, uint64_t start, uint64_t end)
{
    for (size_t i = 0; i < run_count; i++) {
        if (runs[i].pid == pid && runs[i].start == start && runs[i].end == end)
            return;
    }
    fail_msg("pid %u has no slice from %lu to %lu", pid, start, end);
}

static void send_record(struct event head, uint32_t id, uint64_t process_us)
{
    struct driver_record record = {.id = id, .run_core_mask = 1, .process_time = process_us};

    head.tid += head.pid;
    stream_send(decoder_stream(decoder), &head, &record, sizeof(record));
}

static void write_fc(uint32_t pid, uint64_t us, uint32_t id)
{
    send_record((struct event){.type = EVENT_DRIVER_WRITE, .time = at(us), .pid = pid, .tid = WRITER}, id, 0);
}

static void read_fc(uint32_t pid, uint64_t us, uint32_t id, uint64_t process_us)
{
    send_record(
        (struct event){.type = EVENT_DRIVER_READ | EVENT_RETURN, .time = at(us), .pid = pid, .tid = READER},
        id, process_us);
}

static void hand_over_operator(uint32_t pid, uint64_t us, uint64_t address)
{
    const int types[] = {EVENT_UCP_OP_START, EVENT_UCP_HAND_OVER, EVENT_UCP_OP_START | EVENT_RETURN};

    for (size_t i = 0; i < COUNT_OF(types); i++)
        stream_note(decoder_stream(decoder), NULL, .type = types[i], .time = at(us), .pid = pid,
                    .tid = pid + WRITER, .value = {i == 0 ? address : 0});
}

static void finish_operator(uint32_t pid, uint64_t us, uint64_t address)
{
    stream_note(decoder_stream(decoder), NULL, .type = EVENT_UCP_OP_DONE, .time = at(us), .pid = pid,
                .tid = pid + READER, .value = {address});
}

/* The second is stamped at 10, but written at 3000, when the core is idle again. */
static void a_delayed_write_keeps_its_process_time(void **state)
{
    (void)state;
    write_fc(100, 0, 1);
    write_fc(100, 10, 2);
    read_fc(100, 2010, 1, 2000);
    read_fc(100, 4010, 2, 1000);
    end(2);
    assert_has_run(100, at(2000), at(3000));
}

static void a_delayed_write_follows_another_process(void **state)
{
    (void)state;
    write_fc(200, 0, 1);
    write_fc(100, 10, 1);
    read_fc(200, 2010, 1, 2000);
    read_fc(100, 4010, 1, 1000);
    end(2);
    assert_has_run(100, at(2000), at(3000));
}

/* The second is written at 3000 and waits for the core. The reader is late, and gets all three at once. */
static void a_delayed_write_leaves_the_next_fc_its_time(void **state)
{
    (void)state;
    write_fc(100, 0, 1);
    write_fc(100, 10, 2);
    write_fc(100, 3000, 3);
    read_fc(100, 9000, 1, 5000);
    read_fc(100, 9000, 2, 3000);
    read_fc(100, 9000, 3, 4000);
    end(3);
    assert_has_run(100, at(5000), at(6000));
    assert_has_run(100, at(6000), at(7000));
}

static void ucp_completions_with_one_time_both_have_a_slice(void **state)
{
    (void)state;
    hand_over_operator(100, 0, 0x1000);
    hand_over_operator(100, 10, 0x2000);
    finish_operator(100, 2000, 0x1000);
    finish_operator(100, 2000, 0x2000);
    end(2);
}

static void ucp_completions_in_the_wrong_order_share_the_time(void **state)
{
    (void)state;
    hand_over_operator(100, 0, 0x1000);
    hand_over_operator(100, 10, 0x2000);
    hand_over_operator(200, 20, 0x1000);
    finish_operator(200, 3000, 0x1000);
    finish_operator(100, 3010, 0x1000);
    finish_operator(100, 3020, 0x2000);
    end(3);
    for (size_t i = 0; i < run_count; i++)
        assert_in_range(runs[i].end - runs[i].start, 500 * NS_PER_US, 1500 * NS_PER_US);
}

static void submit_for_core(uint32_t tid, uint64_t us, int32_t core_id)
{
    struct event head = {
        .type = EVENT_INFER, .time = at(us), .pid = 100, .tid = tid, .value = {0, 1, 0, 0, 1}};
    int32_t request[6] = {core_id};

    stream_send(decoder_stream(decoder), &head, request, sizeof(request));
    stream_note(decoder_stream(decoder), NULL, .type = EVENT_INFER | EVENT_RETURN, .time = at(us + 1),
                .pid = 100, .tid = tid, .value = {0, tid});
}

static void an_fc_belongs_to_a_task_that_asked_for_its_core(void **state)
{
    (void)state;
    submit_for_core(110, 0, 2);
    submit_for_core(111, 10, 1);
    write_fc(100, 100, 7);
    read_fc(100, 1200, 7, 1000);
    end(1);
    assert_int_equal(runs[0].core, 0);
    assert_int_equal(runs[0].task_id, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_delayed_write_keeps_its_process_time, begin),
        cmocka_unit_test_setup(a_delayed_write_follows_another_process, begin),
        cmocka_unit_test_setup(a_delayed_write_leaves_the_next_fc_its_time, begin),
        cmocka_unit_test_setup(ucp_completions_with_one_time_both_have_a_slice, begin),
        cmocka_unit_test_setup(ucp_completions_in_the_wrong_order_share_the_time, begin),
        cmocka_unit_test_setup(an_fc_belongs_to_a_task_that_asked_for_its_core, begin),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
