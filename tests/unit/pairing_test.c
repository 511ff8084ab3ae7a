/* What must hold of the decoder, whatever the schedule and whatever happens to the events on their way. */
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "model/decoder/decoder.h"
#include "model/order.h"
#include "sources/bpu/events.h"
#include "world.h"

#define SEEDS 150
#define BUSY_SEEDS 12
#define BATCH 64

#define REQUIRE(condition)                                                     \
    do {                                                                       \
        if (!(condition))                                                      \
            fail_msg("seed %d, at %lu: %s", check.seed, check.at, #condition); \
    } while (0)

struct mishaps {
    size_t first, last; /* the events between the attach and the exit */
    size_t loss_from, loss_to;
    uint64_t loss_percent;
    bool unannounced; /* events are dropped, doubled and moved with no word of it */
};

static struct check {
    struct sink sink;
    int seed;
    uint64_t at;
    const struct world *world;
    bool only_sanity;
    uint64_t right_from, right_until;
    uint8_t *times_seen;
    size_t steps, wrong_steps, exact_tasks, whole_tasks, lost_events;
    ARRAY(struct run) runs;
} check;

static int compare_time(const void *time, const void *first_member)
{
    uint64_t a = *(const uint64_t *)time, b = *(const uint64_t *)first_member;

    return (a > b) - (a < b);
}

#define FIND(time, array) bsearch(&(time), (array).items, (array).count, sizeof(*(array).items), compare_time)

static bool must_be_whole(const struct true_task *task)
{
    return task->begin > check.right_from && task->end && task->end < check.right_until;
}

static void check_parts(const struct task *task)
{
    uint64_t sum = 0;

    for (int part = 0; part < PART_COUNT; part++)
        sum += task->part_ns[part];
    REQUIRE(task->end >= task->begin);
    REQUIRE(!task_has_parts(task) || sum == task->result - task->start);
    REQUIRE(task->late_ns <= task->part_ns[PART_PICKUP]);
}

static void check_steps(const struct task *task, size_t index, bool counts)
{
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        const struct true_step *truth = FIND(step->begin, check.world->steps);
        bool is_right = truth && truth->task == index;

        /* A hand-over that was not seen leaves the time of the operator's start. */
        REQUIRE(is_right || !truth || task->pairing != PAIRING_EXACT);
        check.steps += counts && step->kind == STEP_FC;
        check.wrong_steps += counts && step->kind == STEP_FC && !is_right;
    }
}

static void check_task(const struct task *task)
{
    const struct true_task *truth = FIND(task->begin, check.world->tasks);
    bool is_partial = strcmp(task->status, STATUS_PARTIAL) == 0;

    check.at = task->begin;
    check_parts(task);
    if (check.only_sanity || (!truth && is_partial))
        return;
    REQUIRE(truth);
    if (!truth)
        return;

    size_t index = truth - check.world->tasks.items;
    bool counts = must_be_whole(truth);
    REQUIRE(check.times_seen[index]++ == 0);
    REQUIRE(strcmp(task_name(task), world_model_names[truth->model]) == 0);
    REQUIRE(is_partial || (task->start == truth->start && task->result == truth->result));
    REQUIRE(!counts || (!is_partial && task->end == truth->end));
    check_steps(task, index, counts);
    check.whole_tasks += counts && truth->result;
    check.exact_tasks += counts && truth->result && task->pairing == PAIRING_EXACT;
}

static void take(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind == ITEM_TASK)
        check_task(item->task);
    else if (item->kind == ITEM_RUN)
        *array_append(&check.runs) = *item->run;
    else if (item->kind == ITEM_END)
        check.lost_events = item->end->lost_events;
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left, *b = right;

    return a->core != b->core ? a->core - b->core : compare_time(&a->start, &b->start);
}

static void check_runs(void)
{
    if (check.runs.count > 0)
        qsort(check.runs.items, check.runs.count, sizeof(struct run), compare_runs);
    array_for_each(run, &check.runs)
        REQUIRE(run == check.runs.items || run[-1].core != run->core || run[-1].end <= run->start);
    free(check.runs.items);
}

static uint64_t time_of(const struct world *world, size_t event)
{
    return world->events.items[event].event.time;
}

static void begin_capture(struct stream *stream, uint64_t time, bool from_start)
{
    stream_note(stream, "ringbuf", .type = NOTE_START, .time = time);
    stream_note(stream, "app", .type = NOTE_PROCESS, .time = time, .pid = WORLD_PID,
                .value = {true, from_start});
    for (int model = 0; model < WORLD_MODELS; model++)
        stream_note(stream, world_model_names[model], .type = NOTE_MODEL_NAME, .time = time, .pid = WORLD_PID,
                    .value = {world_model_handle(model)});
}

/* As several CPUs' buffers would: in any order within a drain. */
static void send_shuffled(struct order *order, union event_buffer *batch, size_t count, uint64_t watermark)
{
    while (count > 0) {
        size_t chosen = world_random(count);

        order_stream(order)->take(order_stream(order), &batch[chosen].event);
        batch[chosen] = batch[--count];
    }
    order_tick(order, watermark);
}

/* Returns how many it dropped. */
static uint32_t send_events(const struct world *world, const struct mishaps *mishaps, struct order *order)
{
    union event_buffer batch[BATCH];
    size_t count = 0;
    uint32_t lost = 0;

    for (size_t i = mishaps->first; i < mishaps->last; i++) {
        bool drops =
            i >= mishaps->loss_from && i < mishaps->loss_to && world_random(100) < mishaps->loss_percent;

        if (drops && !mishaps->unannounced) {
            lost++;
            continue;
        }
        batch[count] = world->events.items[drops ? world_random(world->events.count) : i];
        batch[count].event.time = time_of(world, i) - (drops ? world_random(NS_PER_S) : 0);
        batch[count++].event.lost = lost;
        if (count == BATCH) {
            send_shuffled(order, batch, count, time_of(world, i - world_random(BATCH)));
            count = 0;
        }
    }
    send_shuffled(order, batch, count, 0);
    return lost;
}

static void decode(const struct world *world, const struct mishaps *mishaps, int seed)
{
    uint64_t start = time_of(world, mishaps->first), end = time_of(world, mishaps->last - 1);

    check = (struct check){.sink.take = take,
                           .seed = seed,
                           .world = world,
                           .only_sanity = mishaps->unannounced,
                           .right_from = mishaps->loss_to ? time_of(world, mishaps->loss_to) : start,
                           .right_until = end,
                           .times_seen = allocate(world->tasks.count)};
    struct decoder *decoder = decoder_new(&check.sink);
    struct order *order = order_new(decoder_stream(decoder));
    begin_capture(decoder_stream(decoder), start, mishaps->first == 0);
    uint32_t lost = send_events(world, mishaps, order);
    stream_note(order_stream(order), NULL, .type = seed % 2 ? NOTE_EXIT : NOTE_TICK, .time = end,
                .pid = WORLD_PID, .lost = lost);
    order_release(order, UINT64_MAX);
    stream_note(decoder_stream(decoder), "exit", .type = NOTE_END, .time = end);

    REQUIRE(check.lost_events == lost);
    array_for_each(task, &world->tasks)
        REQUIRE(check.only_sanity || !must_be_whole(task) || check.times_seen[task - world->tasks.items]);
    check_runs();
    order_free(order);
    decoder_free(decoder);
    free(check.times_seen);
}

static struct world random_world(int seed, size_t tasks)
{
    world_seed(seed);

    struct world world = {.is_ucp = world_random(3) == 0,
                          .shares_inputs = world_random(3) == 0,
                          .has_trouble = world_random(3) == 0,
                          .threads = world_random(3) ? 1 + (int)world_random(12) : 1,
                          .cores = 1 + (int)world_random(2)};
    world_run(&world, tasks);
    return world;
}

struct score {
    size_t steps, wrong_steps;
};

static void add_to_score(struct score *score)
{
    score->steps += check.steps;
    score->wrong_steps += check.wrong_steps;
}

static bool is_within(struct score score, const char *load, double limit_percent)
{
    double percent = 100.0 * (double)score.wrong_steps / (double)score.steps;

    print_message("%s: %.2f%% of %zu FCs have the wrong task; the limit is %g%%\n", load, percent,
                  score.steps, limit_percent);
    return score.steps > 0 && percent <= limit_percent;
}

static const struct {
    const char *name;
    double limit_percent;
} random_loads[] = {{"UCP", 0}, {"one thread", 0.5}, {"distinct inputs", 0.5}, {"one shared input", 1}};

static size_t load_of(const struct world *world)
{
    return world->is_ucp ? 0 : world->threads == 1 ? 1 : world->shares_inputs ? 3 : 2;
}

static void try_seeds(bool with_loss, bool unannounced)
{
    struct score scores[COUNT_OF(random_loads)] = {0};
    bool passes = true;

    for (int seed = 0; seed < SEEDS; seed++) {
        struct world world = random_world(seed, 300);
        size_t quarter = world.events.count / 4;
        struct mishaps mishaps = {seed % 4 ? world_random(quarter) : 0, 4 * quarter - world_random(quarter),
                                  .unannounced = unannounced};

        if (with_loss) {
            mishaps.loss_from = quarter + world_random(quarter / 2);
            mishaps.loss_to = mishaps.loss_from + 1 + world_random(quarter / 2);
            mishaps.loss_percent = world_random(2) ? 100 : 1 + world_random(60);
        }
        decode(&world, &mishaps, seed);
        if (!unannounced && (world.is_ucp || (world.threads == 1 && !world.has_trouble)))
            REQUIRE(check.exact_tasks + (world.is_ucp ? 0 : 3) >= check.whole_tasks);
        add_to_score(&scores[load_of(&world)]);
        world_free(&world);
    }
    for (size_t i = 0; !unannounced && i < COUNT_OF(scores); i++)
        passes &= is_within(scores[i], random_loads[i].name, random_loads[i].limit_percent);
    assert_true(passes);
}

static void attach_and_exit_at_any_point(void **state)
{
    (void)state;
    try_seeds(false, false);
}

static void tasks_after_a_loss_are_right_again(void **state)
{
    (void)state;
    try_seeds(true, false);
}

static void events_that_make_no_sense_break_nothing(void **state)
{
    (void)state;
    try_seeds(true, true);
}

static size_t count_completions(const struct world *world)
{
    size_t count = 0;

    array_for_each(buffer, &world->events)
        count += buffer->event.type == (EVENT_DRIVER_READ | EVENT_RETURN);
    return count;
}

/* Eight threads on two cores, short of CPU. Every second capture begins while they run. */
static void try_busy_load(const char *model, bool shares_inputs, double limit_percent)
{
    struct score score = {0};

    for (int seed = 0; seed < BUSY_SEEDS; seed++) {
        struct world world = {.shares_inputs = shares_inputs, .threads = 8, .cores = 2, .busy_model = model};

        world_seed(seed);
        world_run(&world, 1500);
        struct mishaps mishaps = {.first = seed % 2 * world_random(1000), .last = world.events.count};
        decode(&world, &mishaps, seed);
        REQUIRE(mishaps.first > 0 || check.runs.count == count_completions(&world));
        add_to_score(&score);
        world_free(&world);
    }
    assert_true(is_within(score, model, limit_percent));
}

static void busy_threads_share_one_input(void **state)
{
    (void)state;
    try_busy_load("b", true, 1);
    try_busy_load("bd", true, 1);
}

static void busy_threads_run_a_model_that_starts_with_an_operator(void **state)
{
    (void)state;
    try_busy_load("qb", false, 1);
    try_busy_load("qbd", false, 1);
}

/* We guess that the oldest ready task is served first. This runtime serves the one that was ready first. */
static void busy_tasks_overtake_each_other(void **state)
{
    (void)state;
    try_busy_load("bsbd", true, 9);
    try_busy_load("Qb", false, 16);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define memory_in_use __sanitizer_get_current_allocated_bytes
#else
#define memory_in_use() mallinfo2().uordblks
#endif

static size_t most_in_use;

static void note_memory(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind == ITEM_TICK)
        most_in_use = MAX(most_in_use, memory_in_use());
}

/* With no release, no completion or no return, everything that waits for one would pile up. */
static void memory_is_bounded_when_ends_never_come(void **state)
{
    const int missing[] = {EVENT_RELEASE, EVENT_DRIVER_READ | EVENT_RETURN, EVENT_UCP_OP_DONE,
                           EVENT_INFER | EVENT_RETURN, EVENT_UCP_BUILD | EVENT_RETURN};

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(missing); i++) {
        struct world world = {.is_ucp = i % 2, .threads = 8, .cores = 2};

        world_run(&world, 6000);
        size_t before = most_in_use = memory_in_use();
        struct decoder *decoder = decoder_new(&(struct sink){note_memory});
        struct stream *stream = decoder_stream(decoder);
        array_for_each(buffer, &world.events) {
            if (buffer->event.type != missing[i / 2])
                stream->take(stream, &buffer->event);
            if ((buffer - world.events.items) % 4096 == 0)
                stream_note(stream, NULL, .type = NOTE_TICK);
        }
        assert_in_range(most_in_use - before, 1, 2 << 20);
        decoder_free(decoder);
        world_free(&world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attach_and_exit_at_any_point),
        cmocka_unit_test(tasks_after_a_loss_are_right_again),
        cmocka_unit_test(events_that_make_no_sense_break_nothing),
        cmocka_unit_test(busy_threads_share_one_input),
        cmocka_unit_test(busy_threads_run_a_model_that_starts_with_an_operator),
        cmocka_unit_test(busy_tasks_overtake_each_other),
        cmocka_unit_test(memory_is_bounded_when_ends_never_come),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
