#include "sources/bpu/publish.h"

#include "model/parts.h"
#include "sources/bpu/program.h"
#include "sources/bpu/works.h"

static enum pairing weakest_pairing(const struct program *program, const struct live_task *task)
{
    enum pairing of_fcs = PAIRING_EXACT, of_all = PAIRING_EXACT;
    bool has_fcs = false, all_by_input = true;

    array_for_each(slot, &task->works) {
        const struct work *work = *slot;

        of_all = MIN(of_all, work->pairing);
        if (work->step.kind == STEP_FC) {
            of_fcs = MIN(of_fcs, work->pairing);
            has_fcs = true;
            all_by_input &= work->by_input;
        }
    }
    if (task->works.count == 0 || (!program->ucp && !program->makes_fcs))
        return PAIRING_NONE;
    /* It tells of FCs, but `exact` must not cover an operator that was guessed. */
    if (of_all == PAIRING_EXACT || !has_fcs)
        return of_all;
    return of_fcs != PAIRING_EXACT ? of_fcs : all_by_input ? PAIRING_INPUT : PAIRING_ORDER;
}

static const char *status_of(const struct live_task *task)
{
    if (task->unseen || task->damaged)
        return STATUS_PARTIAL;
    if (task->task.status)
        return task->task.status;
    if (task->timed_out)
        return STATUS_TIMEOUT;
    return task->task.release ? STATUS_CANCELLED : STATUS_PARTIAL;
}

static void gather_steps(struct decoder *decoder, const struct live_task *live, struct task *task)
{
    decoder->steps.count = 0;
    array_for_each(work, &live->works) {
        struct step *place = array_append(&decoder->steps);

        for (; place > decoder->steps.items && place[-1].begin > (*work)->step.begin; place--)
            place[0] = place[-1];
        *place = (*work)->step;
    }
    task_set_steps(task, decoder->steps.items, decoder->steps.count);
}

void publish_snapshot(struct program *program, const struct live_task *live, struct sink *sink)
{
    struct decoder *decoder = program->decoder;
    struct task task = live->task;

    if (!program->chosen || live->hidden)
        return;
    if (!task.model && live->model_count == 1)
        task.model = program_model_name(program, live->first_model, &task.model_guessed);
    task.end = live->closed ? task.end : decoder->now;
    task.status = status_of(live);
    task.pairing = weakest_pairing(program, live);
    task.split_partial = !decoder->sees_all_processes || decoder->cores_unsure_until >= task.begin;
    gather_steps(decoder, live, &task);
    task_split_latency(&task, decoder->cores);
    thread_states_describe(&decoder->thread_states, &task);
    sink_send(sink, ITEM_TASK, .task = &task);
}

void publish_task(struct program *program, const struct live_task *task)
{
    program->decoder->tasks += program->chosen && !task->hidden;
    publish_snapshot(program, task, program->decoder->sink);
    array_for_each(work, &task->works) {
        if (task->is_phantom)
            work_send_loose(*work);
        work_send_run(*work);
    }
}
