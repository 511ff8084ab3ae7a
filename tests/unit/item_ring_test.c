#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "app/service/item_ring.h"

#define STEP_LIMIT 3000

static uint64_t scramble(uint64_t number)
{
    return (number * 0x9e3779b97f4a7c15) >> number % 64;
}

/* Task `id` ends at time `id`, and the rest of it is noise that can be made again. */
static struct task make_task(int64_t id)
{
    static struct step steps[STEP_LIMIT];
    struct task task;

    memset(&task, 0, sizeof(task));
    task.id = task.end = id;
    task.model = "model";
    task.custom_id = -scramble(id);
    task.part_ns[PART_CPU] = scramble(id + 1);
    task.steps = steps;
    task.step_count = id % 100 == 0 ? STEP_LIMIT : id % 4;
    for (size_t i = 0; i < task.step_count; i++) {
        steps[i].begin = scramble(id + i);
        steps[i].core = (int)i % 3 - 1;
    }
    return task;
}

struct checker {
    struct sink sink;
    int64_t first, last;
};

static void check(struct sink *sink, const struct item *item)
{
    struct checker *checker = CONTAINER_OF(sink, struct checker, sink);
    struct task expected = make_task(item->task->id);

    assert_int_equal(item->kind, ITEM_TASK);
    assert_memory_equal(item->task, &expected, offsetof(struct task, steps));
    assert_int_equal(item->task->step_count, expected.step_count);
    assert_memory_equal(item->task->steps, expected.steps, expected.step_count * sizeof(struct step));
    assert_true(!checker->first || item->task->id == checker->last + 1);
    checker->first = checker->first ? checker->first : item->task->id;
    checker->last = item->task->id;
}

static struct checker replay(const struct item_ring *ring, uint64_t from)
{
    struct checker checker = {.sink.take = check};

    item_ring_replay(ring, from, &checker.sink);
    return checker;
}

static void add(struct item_ring *ring, int64_t id)
{
    struct task task = make_task(id);

    item_ring_add(ring, &(struct item){ITEM_TASK, .task = &task});
}

static void it_gives_back_exactly_the_latest_tasks(void **state)
{
    struct item_ring *ring = item_ring_new(256 << 10);

    (void)state;
    for (int64_t id = 1; id <= 5000; id++) {
        add(ring, id);
        if (id % 37)
            continue;

        struct checker all = replay(ring, 0);
        assert_int_equal(all.last, id);
        assert_true((uint64_t)all.first <= item_ring_complete_since(ring) + 1);
        assert_int_equal(replay(ring, id - 30).first, id - 30);
    }
    assert_true(item_ring_complete_since(ring) > 3000);
    item_ring_free(ring);
}

static void resizing_keeps_the_latest(void **state)
{
    struct item_ring *ring = item_ring_new(1 << 20);

    (void)state;
    for (int64_t id = 1; id <= 1000; id++)
        add(ring, id);
    assert_int_equal(replay(ring, 0).first, 1);
    item_ring_resize(ring, 256 << 10);

    int64_t first = replay(ring, 0).first;
    assert_in_range(first, 2, 900);
    item_ring_resize(ring, 2 << 20);
    for (int64_t id = 1001; id <= 2000; id++)
        add(ring, id);
    assert_int_equal(replay(ring, 0).first, first);
    assert_int_equal(replay(ring, 0).last, 2000);
    item_ring_free(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_back_exactly_the_latest_tasks),
        cmocka_unit_test(resizing_keeps_the_latest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
