#include "app/service/service.h"

#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "app/service/state.h"
#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define CHECK_EVERY_NS (200 * NS_PER_MS)
#define IDLE_WAIT_NS (2500 * NS_PER_MS)
#define MMAP_THRESHOLD (128 << 10)
#define CLOCK_STEP_NS NS_PER_S
/* A trace may be written this long after its end, when the disk is slow. */
#define NAMES_KEPT_NS (30 * NS_PER_S)

/* The user's own links are followed once, here. A link that takes the folder's place later is not. */
static int resolve_out_dir(struct settings *settings)
{
    size_t length = strlen(settings->out_dir);
    char real[PATH_MAX];

    while (length > 1 && settings->out_dir[length - 1] == '/')
        length--;
    settings->out_dir = name_from_bytes(settings->out_dir, length);

    int error = folder_resolve(settings->out_dir, real);
    if (*real && strlen(real) < NAME_LENGTH_LIMIT)
        settings->out_dir = name_from(real);
    return error;
}

/* Returns NULL, or why the new settings cannot work, for the caller to free. */
static char *check_settings(struct settings *settings, bool strict)
{
    int error = settings->out_dir ? resolve_out_dir(settings) : 0;

    if (!error || !strict || write_error_may_pass(error))
        return NULL;
    return format_text("cannot use %s as out-dir: %s. Choose another folder.", PRINTABLE(settings->out_dir),
                       write_error_cause(error));
}

static void take_done(void *context, uint64_t batch, const char *path, const char *line)
{
    struct service *service = context;
    char *answer = path ? format_text("%s\n", PRINTABLE(path)) : copy_text(service->disk.write_error.text);

    if (service->control)
        control_answer_waiting(service->control, batch, path, answer);
    free(answer);
    free(service->last_incident);
    service->last_incident = copy_text(line);
}

static void apply_to_recorder(struct service *service)
{
    struct recorder_setup setup = {
        &service->settings, &service->preamble, &service->disk, &service->hooks.live,
        service->watch,     take_done,          service};

    if (!service->settings.out_dir) {
        if (service->settings.config)
            say("%s names no out-dir, so no trace is kept.", PRINTABLE(service->settings.config));
        recorder_free(service->recorder);
        service->recorder = NULL;
        service->disk.write_error.code = 0;
        return;
    }
    if (!service->recorder)
        service->recorder = recorder_new(&setup);
    recorder_reload(service->recorder);
    service->disk.wanted = service->disk.wanted_for_part = 0;
    disk_inspect(&service->disk, &service->settings);
}

static void apply_to_socket(struct service *service, const char *old_path)
{
    const struct settings *settings = &service->settings;
    bool wanted = settings->socket && (settings->out_dir || settings->config);

    if (service->control && wanted && settings->socket == old_path)
        return;
    control_close(service->control);
    service->control = wanted ? control_open(settings->socket) : NULL;
}

/* At the start and at each reload: sets up what the new settings ask for, and takes them over. */
static void apply_settings(struct service *service, struct settings *settings)
{
    struct settings old = service->settings;

    if (settings->out_dir != old.out_dir || !settings->continuous)
        rotation_cut(&service->rotation, "reload");
    if (service->recorder && !settings->out_dir)
        recorder_finish(service->recorder);
    service->settings = *settings;
    service->metrics_written = 0;
    if (!settings->metrics)
        service->metrics_error.code = 0;
    triggers_reload(service->triggers);
    apply_to_recorder(service);
    apply_to_socket(service, old.socket);
    settings_free(&old);
}

static struct figures gather_figures(struct service *service)
{
    return (struct figures){
        .settings = &service->settings,
        .totals = &service->totals,
        .preamble = &service->preamble,
        .disk = &service->disk,
        .metrics_error = &service->metrics_error,
        .reach_ns = service->recorder ? recorder_reach_ns(service->recorder) : 0,
        .last_incident = service->last_incident,
        .config_refused = service->config_refused,
        .cost = own_cost_now(service->start_cpu_ns,
                             service->disk.writers_cpu_ns + stall_watch_cpu_ns(service->watch)),
    };
}

static int write_metrics(struct service *service)
{
    const char *path = service->settings.metrics;

    if (!path)
        return 0;

    struct figures figures = gather_figures(service);
    return write_error_note(&service->metrics_error, metrics_write(&figures, path), path);
}

static uint64_t request_dump(struct service *service)
{
    uint64_t now = monotonic_ns();

    return recorder_raise(service->recorder,
                          &(struct alarm){.trigger = TRIGGER_DUMP, .began = now, .due = now, .focus = now});
}

/* Returns NULL, or why the old settings stay, for the caller to free. */
static char *request_reload(struct service *service)
{
    struct settings settings;

    if (!service->settings.config)
        return copy_text("this recorder was started without --config, so there is nothing to reload.");

    char *error = service->hooks.reread(service->hooks.context, &settings);
    if (!error)
        error = check_settings(&settings, true);
    service->config_refused = error;
    if (!error) {
        apply_settings(service, &settings);
        say("reloaded %s.", PRINTABLE(service->settings.config));
        return NULL;
    }

    char *refusal = format_text("%s\n  The old configuration stays in force.", error);
    say("%s", refusal);
    settings_free(&settings);
    free(error);
    return refusal;
}

static void answer_status(struct service *service, struct client *client,
                          void (*print)(const struct figures *figures, FILE *to))
{
    struct figures figures = gather_figures(service);
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);

    if (file) {
        print(&figures, file);
        fclose(file);
    }
    client_answer(client, text, text ? text : "the service is out of memory.");
    free(text);
}

/* A reload may close the socket, so the client is answered by ticket. No batch has this number. */
#define RELOAD_TICKET UINT64_MAX

static void answer_reload(struct service *service, struct client *client)
{
    client_wait_for(client, RELOAD_TICKET);

    char *error = request_reload(service);
    if (service->control)
        control_answer_waiting(service->control, RELOAD_TICKET, !error, error ? error : "");
    free(error);
}

static void answer(struct service *service, struct client *client, const char *request)
{
    if (strcmp(request, REQUEST_STATUS) == 0)
        answer_status(service, client, status_print_text);
    else if (strcmp(request, REQUEST_STATUS_JSON) == 0)
        answer_status(service, client, status_print_json);
    else if (strcmp(request, REQUEST_RELOAD) == 0)
        answer_reload(service, client);
    else if (strcmp(request, REQUEST_DUMP) != 0)
        client_answer(client, false, "the service does not know this request. Restart it after an upgrade.");
    else if (!service->recorder)
        client_answer(client, false, "the service has no out-dir, so it keeps nothing to dump.");
    else
        client_wait_for(client, request_dump(service));
}

static void serve_requests(struct service *service)
{
    struct client *client;
    const char *request;

    /* A flood of requests must leave time for the events. */
    for (int i = 0; i < CLIENT_LIMIT && service->control; i++) {
        client = control_next(service->control, &request);
        if (!client)
            break;
        answer(service, client, request);
    }
}

static bool is_daemon(const struct service *service)
{
    return service->settings.config || service->settings.out_dir;
}

static void take(struct sink *sink, const struct item *item)
{
    struct service *service = CONTAINER_OF(sink, struct service, sink);

    if (service->recorder && service->settings.continuous)
        rotation_take(&service->rotation, item);
    if (service->recorder) {
        recorder_take(service->recorder, item);
        stall_watch_take(service->watch, item);
    }
    preamble_take(&service->preamble, item);
    totals_take(&service->totals, item);
    triggers_take(service->triggers, item);
    if (item->kind == ITEM_FRAME)
        frame_totals_take(&service->totals.frames, item->frame,
                          triggers_take_frame(service->triggers, item->frame));
}

static void take_alarm(void *context, const struct alarm *alarm)
{
    struct service *service = context;

    if (!alarm->is_repeat)
        totals_count_alarm(&service->totals, alarm);
    if (service->recorder && !alarm->is_small)
        recorder_raise(service->recorder, alarm);
}

/* With --config, a missing output is not fatal, because it may appear later. Without it, we fail now. */
struct service *service_new(const struct settings *given, const struct service_hooks *hooks)
{
    struct settings settings = settings_copy(given);
    char *error = check_settings(&settings, !settings.config);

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
    service->rotation = (struct rotation){.settings = &service->settings,
                                          .preamble = &service->preamble,
                                          .disk = &service->disk,
                                          .live = &service->hooks.live};
    service->watch = stall_watch_new();
    service->triggers = triggers_new(&service->settings, service->watch, take_alarm, service);
    service->clock_offset = wall_clock_of(0);
    service->start_cpu_ns = own_cpu_ns();
    apply_settings(service, &settings);

    int result = write_metrics(service);
    if (result == 0 || service->settings.config || (service->recorder && write_error_may_pass(result)))
        return service;
    service_free(service);
    return NULL;
}

struct sink *service_sink(struct service *service)
{
    return &service->sink;
}

struct stream *service_early_events(struct service *service)
{
    return stall_watch_events(service->watch);
}

size_t service_fds(const struct service *service, struct pollfd fds[SERVICE_FD_LIMIT])
{
    size_t count = service->control ? control_fds(service->control, fds) : 0;

    if (service->recorder && recorder_fd(service->recorder) >= 0)
        fds[count++] = (struct pollfd){recorder_fd(service->recorder), POLLIN, 0};
    return count;
}

static void check_clock(struct service *service)
{
    uint64_t before = monotonic_ns(), wall = wall_clock_ns();

    /* We were preempted between the two readings. */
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
        check_clock(service);
}

/* Writing the metrics would be most of what an idle service costs. */
static void refresh_metrics(struct service *service)
{
    uint64_t news = service->totals.tasks + service->totals.frames.news + service->totals.incidents +
                    service->preamble.lost_events + service->disk.traces +
                    service->disk.write_error.failures + service->config_refused;
    uint64_t period = service->settings.metrics_interval_ns;

    if (!is_time(&service->metrics_written, news == service->metrics_news ? period * 5 / 2 : period,
                 service->preamble.now))
        return;
    service->metrics_news = news;
    write_metrics(service);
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
    /* By default, malloc raises this threshold after a burst, and then never gives large blocks back. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    notify_send("READY=1");
    service->watchdog_period_ns = notify_watchdog_period_ns();
}

void service_step(struct service *service, const struct pollfd *fds, size_t fd_count)
{
    bool has_request = false;

    for (size_t i = 0; i < fd_count; i++)
        has_request |= fds[i].revents != 0;
    stall_watch_step(service->watch);
    if (is_time(&service->watchdog_fed, service->watchdog_period_ns, service->preamble.now))
        notify_send("WATCHDOG=1");
    if (is_time(&service->checked, CHECK_EVERY_NS, service->preamble.now))
        check(service);
    if (has_request)
        serve_requests(service);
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
    return write_metrics(service) == 0 || is_daemon(service);
}

void service_print_status(struct service *service, FILE *to)
{
    struct figures figures = gather_figures(service);

    status_print_text(&figures, to);
}

void service_free(struct service *service)
{
    if (!service)
        return;
    rotation_free(&service->rotation);
    control_close(service->control);
    recorder_free(service->recorder);
    stall_watch_free(service->watch);
    triggers_free(service->triggers);
    totals_free(&service->totals);
    preamble_free(&service->preamble);
    settings_free(&service->settings);
    free(service->last_incident);
    free(service);
}
