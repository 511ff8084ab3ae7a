#include "lib/python/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/units.h"
#include "lib/python/poller.h"
#include "lib/system/descendants.h"

#define WATCH_LIMIT 64
#define PIPE_SIZE (1 << 20)
#define HISTORY_SIZE_LIMIT (8 << 20)
/* The latest reading of a thread that has probably ended. */
#define OLDEST_READING_NS (5 * NS_PER_S)
#define HELPER_EXIT_MS 100

typedef ARRAY(struct python_reading *) reading_array;

struct python_watch {
    uint64_t number;
    pid_t pid;
    bool has_failed;
    struct table threads; /* a reading_array for each */
};

static struct {
    pid_t owner, pid; /* a fork of the owner needs a helper of its own */
    int requests, unread_requests, replies;
    struct table watches; /* by number */
    uint64_t last_number;
    size_t history_size;
    size_t received;
    char input[2 * (sizeof(struct python_reply) + sizeof(union python_reading_buffer))];
} helper;

static bool has_helper(void)
{
    return helper.pid > 0 && helper.owner == getpid();
}

static void close_pipes(void)
{
    close(helper.requests);
    close(helper.unread_requests);
    close(helper.replies);
}

static bool start_helper(void)
{
    int requests[2], replies[2];

    if (pipe2(requests, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    if (pipe2(replies, O_CLOEXEC) != 0) {
        close(requests[0]);
        close(requests[1]);
        return false;
    }
    fcntl(replies[0], F_SETPIPE_SZ, PIPE_SIZE);
    fcntl(replies[0], F_SETFL, O_NONBLOCK);
    helper.owner = getpid();
    helper.pid = fork();
    if (helper.pid == 0)
        python_poller_serve(requests[0], replies[1]);
    /* We keep the reading end of the requests too, so that writing one never gives SIGPIPE. */
    close(replies[1]);
    helper.requests = requests[1];
    helper.unread_requests = requests[0];
    helper.replies = replies[0];
    helper.received = 0;
    if (helper.pid < 0)
        close_pipes();
    else
        descendants_exclude(helper.pid, true);
    return helper.pid > 0;
}

/* A helper that is stuck in a read is left behind. */
static void stop_helper(void)
{
    bool has_ended = false;

    close_pipes();
    /* If it is no running child of this process, its pid may be another's by now. */
    if (waitpid(helper.pid, NULL, WNOHANG) == 0)
        kill(helper.pid, SIGKILL);
    for (int i = 0; i < HELPER_EXIT_MS && !(has_ended = waitpid(helper.pid, NULL, WNOHANG) != 0); i++)
        usleep(1000);
    descendants_exclude(helper.pid, !has_ended);
    helper.pid = 0;
}

static bool send_request(const struct python_request *request)
{
    return write(helper.requests, request, sizeof(*request)) == sizeof(*request);
}

static bool has_room(void)
{
    static bool said;

    if (table_count(&helper.watches) < WATCH_LIMIT)
        return true;
    if (!said)
        say("there are too many Python processes to read them all. Some show only native functions.");
    said = true;
    return false;
}

struct python_watch *python_watch_start(pid_t pid, const struct python_interpreter *interpreter,
                                        enum python_detail detail, uint64_t period_ns)
{
    if (!has_room() || (!has_helper() && !start_helper()))
        return NULL;

    struct python_watch *watch = allocate(sizeof(*watch));
    *watch = (struct python_watch){.number = ++helper.last_number, .pid = pid};
    watch->has_failed =
        !send_request(&(struct python_request){watch->number, pid, *interpreter, detail, period_ns});
    table_put(&helper.watches, 0, watch->number, watch);
    return watch;
}

static bool forget_in_thread(void *context, uint64_t group, uint64_t thread, void *value)
{
    uint64_t time = *(const uint64_t *)context;
    reading_array *readings = value;
    size_t count = 0;

    (void)group, (void)thread;
    for (; count < readings->count; count++) {
        struct python_reading *reading = readings->items[count];

        if (elapsed(reading->end, time) <= (count + 1 < readings->count ? 0 : OLDEST_READING_NS))
            break;
        helper.history_size -= python_reading_size(reading);
        free(reading);
    }
    readings->count -= count;
    memmove(readings->items, readings->items + count, readings->count * sizeof(struct python_reading *));
    if (readings->count)
        return false;
    free(readings->items);
    free(readings);
    return true;
}

void python_watch_forget(struct python_watch *watch, uint64_t time)
{
    table_sweep(&watch->threads, forget_in_thread, &time);
}

void python_watch_stop(struct python_watch *watch)
{
    if (!watch)
        return;
    table_remove(&helper.watches, 0, watch->number);
    if (has_helper() && table_count(&helper.watches))
        send_request(&(struct python_request){.watch = watch->number});
    else if (has_helper())
        stop_helper();
    python_watch_forget(watch, UINT64_MAX);
    free(watch);
}

static void fail(struct python_watch *watch, int error)
{
    static bool said;

    watch->has_failed = true;
    if (said || (error != -EACCES && error != -EPERM))
        return;
    say("the Python functions of process %d are left out, for lack of rights. To see them, run this with "
        "sudo.",
        watch->pid);
    said = true;
}

static void take_reply(const struct python_reply *reply, const char *body)
{
    struct python_watch *watch = table_get(&helper.watches, 0, reply->watch);

    if (watch && reply->error)
        fail(watch, reply->error);
    if (!watch || reply->error || helper.history_size > HISTORY_SIZE_LIMIT)
        return;

    struct python_reading *reading = memcpy(allocate(reply->size), body, reply->size);
    reading_array *readings = table_get(&watch->threads, 0, reading->thread);
    if (!readings)
        table_put(&watch->threads, 0, reading->thread, readings = allocate(sizeof(*readings)));
    *array_append(readings) = reading;
    helper.history_size += reply->size;
}

static void take_replies(void)
{
    struct python_reply reply;
    size_t done = 0;

    for (; helper.received - done >= sizeof(reply); done += sizeof(reply) + reply.size) {
        memcpy(&reply, helper.input + done, sizeof(reply));
        if (helper.received - done - sizeof(reply) < reply.size)
            break;
        take_reply(&reply, helper.input + done + sizeof(reply));
    }
    helper.received -= done;
    memmove(helper.input, helper.input + done, helper.received);
}

void python_watch_collect(void)
{
    for (size_t total = 0; has_helper() && total < PIPE_SIZE;) {
        ssize_t size =
            read(helper.replies, helper.input + helper.received, sizeof(helper.input) - helper.received);

        if (size <= 0)
            return;
        total += size;
        helper.received += size;
        take_replies();
    }
}

bool python_watch_has_failed(const struct python_watch *watch)
{
    return watch->has_failed;
}

struct python_readings python_watch_readings(const struct python_watch *watch, uint32_t thread, uint64_t time)
{
    const reading_array *readings = table_get(&watch->threads, 0, thread);
    struct python_readings result = {0};

    if (readings)
        result = (struct python_readings){readings->items, readings->count, 0};
    for (size_t high = result.count; result.next < high;) {
        size_t middle = (result.next + high) / 2;

        if (result.items[middle]->begin < time)
            result.next = middle + 1;
        else
            high = middle;
    }
    return result;
}

const struct python_reading *python_watch_between(const struct python_watch *watch, uint32_t thread,
                                                  uint64_t from, uint64_t to)
{
    struct python_readings readings = python_watch_readings(watch, thread, from);

    return readings.next < readings.count && readings.items[readings.next]->end <= to
               ? readings.items[readings.next]
               : NULL;
}
