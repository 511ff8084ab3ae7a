/* What the CPU did: the states of threads, and the graphs of --stacks. */
#include "formats/layout/layouts.h"

#include "formats/layout/writer.h"

const char *const thread_state_names[] = {
    [THREAD_RUNNING] = "Running",
    [THREAD_WAITING] = "Waiting for a CPU",
};

void cpu_draw_state(struct rows *rows, const struct thread_state *state)
{
    static const char *const colours[] = {
        [THREAD_RUNNING] = "good",
        [THREAD_WAITING] = "bad",
    };
    char *to = slice_begin(rows->output, "\"ph\":\"X\",\"cat\":\"thread_state\"",
                           rows_states(rows, state->pid, state->thread), state->from,
                           elapsed(RUN_GAP_NS, state->to));

    to = put_text_member(to, "name", thread_state_names[state->kind]);
    line_end(rows->output, put_text_member(to, "cname", colours[state->kind]));
}

void cpu_draw_stack_bar(struct rows *rows, const struct stack_bar *bar)
{
    char *to = slice_begin(rows->output, "\"ph\":\"X\",\"cat\":\"stack\"", rows_stacks(rows, bar->phase),
                           bar->from, bar->to);

    to = put_integer_member(args_begin(put_text_member(to, "name", bar->name)), "own_samples", bar->samples);
    args_end(rows->output, bar->file ? put_text_member(to, "file", bar->file) : to);
}
