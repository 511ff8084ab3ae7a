#include "capture/board/board.h"

#include <stdlib.h>

#include "capture/board/poller.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"
#include "model/item.h"
#include "model/probes.h"

#define POLL_EVERY_NS (200 * NS_PER_MS)
#define IDLE_POLL_EVERY_NS (5 * NS_PER_S)
#define REPEAT_EVERY_NS NS_PER_S
#define FIND_SENSORS_EVERY_NS (2 * NS_PER_S)
#define FIND_USERS_EVERY_NS (10 * NS_PER_S)
#define FIRST_ROUND_WAIT_NS (100 * NS_PER_MS)
/* The BPU counts as working for this long after an FC's event, which reaches us about 75 ms late. */
#define WORKS_FOR_NS (250 * NS_PER_MS)
/* Longer than a slow model's task and the ordering of its events together. */
#define UNSEEN_FOR_NS NS_PER_S
#define PROCESS_LIMIT 4096
#define WARNING_LIMIT 16

#define SEEN ((void *)1)
#define WARNED_OF ((void *)2)

struct board {
    struct stream stream, *next;
    process_test *is_traced;
    void *context;

    struct poller *poller;
    const struct poll_result *first_result;
    uint64_t polled_at, sensors_found_at;
    bool was_working;
    struct {
        int64_t value;
        uint64_t time;
    } sent[BOARD_SENSOR_LIMIT];
    bool may_preempt;
    uint64_t unsure_sent_at, unseen_sent_at;
    size_t unseen_sent;

    uint32_t latest_pid, working_pid;
    uint64_t worked_at;
    struct table processes;
    struct device_users users;
    uint64_t users_asked_at, users_found_at;
    unsigned warnings;
    bool said_denied;
};

static void remember(struct board *board, uint32_t pid, void *value)
{
    if (table_count(&board->processes) >= PROCESS_LIMIT)
        table_clear(&board->processes, NULL);
    table_put(&board->processes, 0, pid, value);
}

static void take(struct stream *stream, const struct event *event)
{
    struct board *board = CONTAINER_OF(stream, struct board, stream);

    if (event->pid != board->latest_pid && !event_is_note(event)) {
        board->latest_pid = event->pid;
        remember(board, event->pid & ~FOREIGN_PID, SEEN);
    }
    if (event_traits(event) & TRAIT_USES_DEVICE) {
        board->working_pid = event->pid;
        board->worked_at = event->time;
    } else if (event->type == NOTE_EXIT && event->pid == board->working_pid) {
        board->worked_at = 0;
    }
    board->next->take(board->next, event);
}

struct board *board_new(process_test *is_traced, void *context)
{
    struct board *board = allocate(sizeof(*board));

    board->stream.take = take;
    board->is_traced = is_traced;
    board->context = context;
    board->poller = poller_new();
    board->polled_at = board->sensors_found_at = monotonic_ns();
    if (board->poller && poller_start(board->poller, (struct poll_request){.finds_sensors = true}))
        board->first_result = poller_collect(board->poller, FIRST_ROUND_WAIT_NS);
    else
        say("warning: cannot start the process that reads the board's sensors: %m.");
    return board;
}

struct stream *board_watch(struct board *board, struct stream *next)
{
    board->next = next;
    return &board->stream;
}

/* Returns whether it is one that we do not see. */
static bool check_user(struct board *board, pid_t pid)
{
    void *known = table_get(&board->processes, 0, pid);
    char name[COMM_SIZE];

    if (known == SEEN || board->is_traced(board->context, pid) || !proc_name(pid, name))
        return false;
    if (known)
        return true;
    remember(board, pid, WARNED_OF);
    if (board->warnings++ < WARNING_LIMIT)
        say("warning: process %d (%s) has the BPU open, but we do not trace it.\n"
            "  If it runs models, its work counts as BPU time of the tasks that wait for it.\n"
            "  To trace it too, use --all. A kernel without uprobes also needs --inject.",
            pid, PRINTABLE(name));
    return true;
}

/* Returns how many we do not see. */
static size_t check_users(struct board *board, uint64_t now)
{
    bool is_new = elapsed(board->users_found_at, now) < UNSEEN_FOR_NS;
    size_t unseen = 0, kept = 0;

    for (size_t i = 0; i < board->users.count; i++) {
        pid_t pid = board->users.pids[i];
        bool has_time_left = is_new && !table_get(&board->processes, 0, pid);

        if (has_time_left || check_user(board, pid)) {
            board->users.pids[kept++] = pid;
            unseen += !has_time_left;
        }
    }
    board->users.count = kept;
    return unseen;
}

static void take_users(struct board *board, const struct device_users *users, uint64_t now)
{
    board->users = *users;
    board->users_found_at = now;
    if (users->was_denied && !board->said_denied)
        say("we lack the rights to look at some processes, so we cannot tell whether they use the BPU.");
    board->said_denied |= users->was_denied;
}

static void take_result(struct board *board, const struct poll_result *result, struct stream *notes,
                        uint64_t now)
{
    board->may_preempt = false;
    for (size_t i = 0; i < result->sensors.count; i++) {
        const struct board_sensor *sensor = &result->sensors.items[i];

        board->may_preempt |=
            sensor->kind == SYSFS_QUEUE_SETTING && !sensor->error && sensor->thousandths > 0;
        if (!sensor->is_fresh || !board_sensor_is_counter(sensor) ||
            (board->sent[i].time && sensor->thousandths == board->sent[i].value &&
             now - board->sent[i].time < REPEAT_EVERY_NS))
            continue;
        board->sent[i].value = sensor->thousandths;
        board->sent[i].time = now;
        stream_note(notes, sensor->name, .type = NOTE_SENSOR, .time = now, .value = {sensor->thousandths});
    }
    if (result->request.finds_users)
        take_users(board, &result->users, now);
}

static void start_round(struct board *board, uint64_t now, uint64_t period)
{
    bool works = board->worked_at && elapsed(board->worked_at, now) < WORKS_FOR_NS;
    bool users_are_due = !board->users_asked_at || now - board->users_asked_at >= FIND_USERS_EVERY_NS;
    struct poll_request request = {
        .finds_sensors = elapsed(board->sensors_found_at, now) >= FIND_SENSORS_EVERY_NS,
        .finds_users = works && users_are_due,
        .saw_bpu_work = works,
    };

    /* Short work would otherwise fall between two rounds. */
    bool is_due = elapsed(board->polled_at, now) >= period || (works && !board->was_working);
    if (!is_due || !poller_start(board->poller, request))
        return;
    board->polled_at = now;
    board->was_working = works;
    if (request.finds_sensors)
        board->sensors_found_at = now;
    if (request.finds_users)
        board->users_asked_at = now;
}

void board_poll(struct board *board, struct stream *notes, uint64_t now, bool is_idle)
{
    uint64_t period = is_idle ? IDLE_POLL_EVERY_NS : POLL_EVERY_NS;

    if (!board->poller)
        return;

    const struct poll_result *result =
        board->first_result ? board->first_result : poller_collect(board->poller, 0);
    board->first_result = NULL;
    if (result)
        take_result(board, result, notes, now);
    start_round(board, now, period);
    if (!result && elapsed(board->unsure_sent_at, now) < POLL_EVERY_NS)
        return;
    board->unsure_sent_at = now;

    size_t unseen = check_users(board, now);
    if (unseen != board->unseen_sent || (unseen && now - board->unseen_sent_at >= REPEAT_EVERY_NS)) {
        stream_note(notes, UNTRACED_USERS_SENSOR, .type = NOTE_SENSOR, .time = now, .value = {1000 * unseen});
        board->unseen_sent = unseen;
        board->unseen_sent_at = now;
    }
    if (unseen || board->may_preempt)
        stream_note(notes, NULL, .type = NOTE_CORES_UNSURE, .time = now, .value = {2 * period});
}

void board_free(struct board *board)
{
    if (!board)
        return;
    poller_free(board->poller);
    table_clear(&board->processes, NULL);
    free(board);
}
