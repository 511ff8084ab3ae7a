#include "capture/lookups.h"

#include "capture/probes/bindings.h"

struct process_lookup {
    struct lookup lookup;
    struct process *process;
    struct files *files;
};

static const char *function_at(const struct lookup *lookup, uint64_t address)
{
    const struct process_lookup *self = CONTAINER_OF(lookup, struct process_lookup, lookup);

    if (!process_function_at(self->process, address))
        process_scan(self->process, self->files);
    return process_function_at(self->process, address);
}

/* A uprobe has the offset built in; the agent reads no instructions. */
static void send_with_member_offset(struct stream *stream, const struct event *event,
                                    const struct probe_row *row, const struct process *process)
{
    struct event head = *event;

    for (size_t i = 0; i < EVENT_VALUES; i++) {
        if (row->before.value[i].kind == OPERAND_MEMBER_OFFSET && !head.value[i])
            head.value[i] = process_member_offset(process, row);
    }
    stream_send(stream, &head, event->data, event->data_size);
}

void lookups_take(struct targets *targets, struct process *process, const struct event *event)
{
    struct process_lookup self = {{event, process->chosen, NULL, &process->looked_up, targets->notes,
                                   &targets->evidence.failure, function_at},
                                  process,
                                  &targets->files};
    const struct probe_row *row = event->type & EVENT_RETURN ? NULL : probe_row_of(event);

    for_each_source(source) {
        self.lookup.state = process->lookup_states[source - sources];
        if ((*source)->look_up)
            (*source)->look_up(&self.lookup);
    }
    if (row && row->callback && process->chosen) {
        uint64_t function = event->value[row->callback_argument - 1];

        if (lookup_is_first(&self.lookup, row->callback->type, function))
            bindings_add_callback(&targets->files, process->pid, row->callback, function);
    }
    if (row && row->getter)
        send_with_member_offset(targets->notes, event, row, process);
    else
        targets->notes->take(targets->notes, event);
}
