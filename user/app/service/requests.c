/* What the service is asked for, over its socket or by a signal. */
#include <stdlib.h>
#include <string.h>

#include "app/service/state.h"
#include "app/service/status.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

uint64_t request_dump(struct service *service)
{
    uint64_t now = monotonic_ns();

    return recorder_raise(service->recorder,
                          &(struct alarm){.trigger = TRIGGER_DUMP, .began = now, .due = now, .focus = now});
}

char *request_reload(struct service *service)
{
    struct settings settings;

    if (!service->settings.config)
        return copy_text("this recorder was started without --config, so there is nothing to reload.");

    char *error = service->hooks.reread(service->hooks.context, &settings);
    if (!error)
        error = outputs_prepare(&settings, true);
    service->config_refused = error;
    if (!error) {
        outputs_apply(service, &settings);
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
    struct figures figures = outputs_figures(service);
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

void requests_serve(struct service *service)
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
