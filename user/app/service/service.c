#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "app/service/state.h"
#include "app/service/status.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define CHECK_EVERY_NS (200 * NS_PER_MS)
#define IDLE_WAIT_NS (2500 * NS_PER_MS)
#define MMAP_THRESHOLD (128 << 10)
#define CLOCK_STEP_NS NS_PER_S
/* A trace may be written this long after its end, when the disk is slow. */
#define NAMES_KEPT_NS (30 * NS_PER_S)

static bool is_daemon(const struct service *service)
{
    return service->settings.config || service->settings.out_dir;
}

static void take(struct sink *sink, const struct item *item)
{
    struct service *service = CONTAINER_OF(sink, struct service, sink);

    if (service->recorder && service->settings.continuous)
        rotation_take(&service->rotation, item);
    if (service->recorder)
        recorder_take(service->recorder, item);
    preamble_take(&service->preamble, item);
    totals_take(&service->totals, item);
    triggers_take(service->triggers, item);
}

static void take_alarm(void *context, const struct alarm *alarm)
{
    struct service *service = context;

    totals_count_alarm(&service->totals, alarm);
    if (service->recorder)
        recorder_raise(service->recorder, alarm);
}

/* A unit goes on without an output, since that may yet appear. A user is told at once. */
struct service *service_new(const struct settings *given, const struct service_hooks *hooks)
{
    struct settings settings = settings_copy(given);
    char *error = outputs_prepare(&settings, !settings.config);

    if (error) {
        say("%s", error);
        free(error);
        settings_free(&settings);
        return NULL;
    }

    struct service *service = allocate(sizeof(*service));
    service->sink.take = take;
    service->hooks = *hooks;
    service->disk.write_error.what = "traces";
    service->metrics_error.what = "metrics";
    service->rotation = (struct rotation){
        .settings = &service->settings, .preamble = &service->preamble, .disk = &service->disk};
    service->triggers = triggers_new(&service->settings, take_alarm, service);
    service->clock_offset = wall_clock_of(0);
    service->start_cpu_ns = own_cpu_ns();
    outputs_apply(service, &settings);

    int result = outputs_write_metrics(service);
    if (result == 0 || service->settings.config || (service->recorder && write_error_may_pass(result)))
        return service;
    service_free(service);
    return NULL;
}

struct sink *service_sink(struct service *service)
{
    return &service->sink;
}

size_t service_fds(const struct service *service, struct pollfd fds[SERVICE_FD_LIMIT])
{
    size_t count = service->control ? control_fds(service->control, fds) : 0;

    if (service->recorder && recorder_fd(service->recorder) >= 0)
        fds[count++] = (struct pollfd){recorder_fd(service->recorder), POLLIN, 0};
    return count;
}

static void watch_clock(struct service *service)
{
    uint64_t before = monotonic_ns(), wall = wall_clock_ns();

    /* We were kept from the CPU between the two readings. */
    if (monotonic_ns() - before > CLOCK_STEP_NS / 10)
        return;

    int64_t step = wall - before - service->clock_offset;
    service->clock_offset = wall - before;
    if ((uint64_t)llabs(step) < CLOCK_STEP_NS)
        return;
    say("the wall clock stepped %s by %s. Traces keep their order and their lengths.",
        step < 0 ? "back" : "forward", format_time(llabs(step)).text);
    rotation_cut(&service->rotation, "clock");
}

static bool is_time(uint64_t *last, uint64_t period, uint64_t now)
{
    if (!period || (*last && elapsed(*last, now) < period))
        return false;
    *last = now;
    return true;
}

static void check(struct service *service)
{
    uint64_t kept_ns = service->settings.before_ns + service->settings.after_ns + NAMES_KEPT_NS;

    triggers_check(service->triggers, service->preamble.now, &service->hooks.live);
    preamble_forget_before(&service->preamble, elapsed(kept_ns, service->preamble.now));
    if (is_daemon(service))
        watch_clock(service);
}

/* Writing the metrics would be most of what an idle service costs. */
static void refresh_metrics(struct service *service)
{
    uint64_t news = service->totals.tasks + service->totals.incidents + service->preamble.lost_events +
                    service->disk.traces + service->disk.write_error.failures + service->config_refused;
    uint64_t period = service->settings.metrics_interval_ns;

    if (!is_time(&service->metrics_written, news == service->metrics_news ? period * 5 / 2 : period,
                 service->preamble.now))
        return;
    service->metrics_news = news;
    outputs_write_metrics(service);
}

uint64_t service_idle_wait_ns(const struct service *service)
{
    const uint64_t periods[] = {service->settings.metrics_interval_ns * 5 / 2,
                                service->watchdog_period_ns / 2};
    uint64_t wait = is_daemon(service) ? IDLE_WAIT_NS : 0;

    for (size_t i = 0; i < COUNT_OF(periods); i++)
        wait = periods[i] ? MIN(wait, periods[i]) : wait;
    return wait;
}

/* For a unit of Type=notify; see sd_notify(3). Its library would add too much to a static binary. */
static void notify_send(const char *message)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;

    if (!length || length > sizeof(address.sun_path) || !strchr("/@", path[0]))
        return;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = 0;

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
               offsetof(struct sockaddr_un, sun_path) + length) < 0)
        say_debug("cannot tell systemd %s: %m", message);
    close(fd);
}

/* How often to send "WATCHDOG=1"; 0 if systemd does not want it. */
static uint64_t notify_watchdog_period_ns(void)
{
    const char *limit = getenv("WATCHDOG_USEC"), *watched = getenv("WATCHDOG_PID");
    int64_t us, pid;

    if (!limit || !parse_integer(limit, 1, INT64_MAX / NS_PER_US, &us))
        return 0;
    return watched && !parse_integer(watched, getpid(), getpid(), &pid) ? 0 : us * NS_PER_US / 4;
}

void service_start(struct service *service)
{
    if (!is_daemon(service))
        return;
    /* Left to itself, malloc raises this after a burst, and then never gives large blocks back. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    notify_send("READY=1");
    service->watchdog_period_ns = notify_watchdog_period_ns();
}

void service_step(struct service *service, const struct pollfd *fds, size_t fd_count)
{
    bool is_asked = false;

    for (size_t i = 0; i < fd_count; i++)
        is_asked |= fds[i].revents != 0;
    if (is_time(&service->watchdog_fed, service->watchdog_period_ns, service->preamble.now))
        notify_send("WATCHDOG=1");
    if (is_time(&service->checked, CHECK_EVERY_NS, service->preamble.now))
        check(service);
    if (is_asked)
        requests_serve(service);
    if (service->recorder)
        recorder_step(service->recorder);
    refresh_metrics(service);
}

bool service_take_signal(struct service *service, int number)
{
    if (number == SIGUSR1 && service->recorder)
        request_dump(service);
    else if (number == SIGHUP && service->settings.config)
        free(request_reload(service));
    else
        return false;
    return true;
}

bool service_finish(struct service *service)
{
    if (is_daemon(service))
        notify_send("STOPPING=1");
    if (service->recorder)
        recorder_finish(service->recorder);
    return outputs_write_metrics(service) == 0 || is_daemon(service);
}

void service_print_status(struct service *service, FILE *to)
{
    struct figures figures = outputs_figures(service);

    status_print_text(&figures, to);
}

void service_free(struct service *service)
{
    if (!service)
        return;
    rotation_cut(&service->rotation, NULL);
    control_close(service->control);
    recorder_free(service->recorder);
    triggers_free(service->triggers);
    totals_free(&service->totals);
    preamble_free(&service->preamble);
    settings_free(&service->settings);
    free(service->last_incident);
    free(service);
}
