/* Sets up what the settings ask for, at the start and at each reload. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "app/service/state.h"
#include "app/service/status.h"
#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/text.h"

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

char *outputs_prepare(struct settings *settings, bool strict)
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
    struct recorder_setup setup = {&service->settings,   &service->preamble, &service->disk,
                                   &service->hooks.live, take_done,          service};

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

void outputs_apply(struct service *service, struct settings *settings)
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

struct figures outputs_figures(struct service *service)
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
        .cost = own_cost_now(service->start_cpu_ns, service->disk.writers_cpu_ns),
    };
}

int outputs_write_metrics(struct service *service)
{
    const char *path = service->settings.metrics;

    if (!path)
        return 0;

    struct figures figures = outputs_figures(service);
    return write_error_note(&service->metrics_error, metrics_write(&figures, path), path);
}
