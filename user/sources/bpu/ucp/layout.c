/* Finds the task and the core of an operator in its first bytes. */
#include <string.h>

#include "sources/bpu/ucp/ucp.h"

/* More than the operators of the 32 tasks that can have been in flight unseen. */
#define MISS_LIMIT 256
#define ENOUGH_VOTES 8
/* In 3.6.1 the core lies just before the task. A later build may have moved both, or only one. */
#define CORE_BEFORE_TASK 8
#define USUAL_TASK_OFFSET 136

struct live_task *ucp_find_started(const struct bpu_process *process, uint64_t handle)
{
    for (size_t i = process->tasks.count; handle && i-- > 0;) {
        struct live_task *task = process->tasks.items[i];

        if (task->handle == handle && (task->task.start || task->unseen || task->damaged))
            return task->closed ? NULL : task;
    }
    return NULL;
}

/* Memory that is reused can hold stale pointers to other tasks, so it is the offset that always fits. */
static struct ucp_owner search(struct ucp_layout *layout, const struct bpu_process *process,
                               const struct event *event)
{
    struct live_task *best = NULL;
    size_t best_word = 0;
    uint32_t rival_votes = 0;
    bool has_rival = false;

    for (size_t word = 1; word < OPERATOR_WORDS; word++) {
        struct live_task *task = ucp_find_started(process, event_word(event, word * sizeof(uint64_t)));

        if (!task || task->done_at)
            continue;
        has_rival |= best && task != best;
        if (++layout->votes[word] > layout->votes[best_word]) {
            best = task;
            best_word = word;
        }
    }
    for (size_t word = 1; word < OPERATOR_WORDS; word++) {
        if (best && event_word(event, word * sizeof(uint64_t)) != best->handle)
            rival_votes = MAX(rival_votes, layout->votes[word]);
    }
    layout->likeliest_offset = best ? best_word * sizeof(uint64_t) : layout->likeliest_offset;
    if (best && layout->votes[best_word] >= rival_votes + ENOUGH_VOTES)
        layout->task_offset = layout->likeliest_offset;
    return (struct ucp_owner){best, best && (layout->task_offset || !has_rival) ? best->handle : 0};
}

struct ucp_owner ucp_find_owner(struct ucp_layout *layout, const struct bpu_process *process,
                                const struct event *event, uint64_t hint)
{
    uint64_t offset = layout->task_offset ? layout->task_offset : hint;
    uint64_t handle = offset ? event_word(event, offset) : 0;
    struct live_task *task = ucp_find_started(process, handle);

    if (task) {
        layout->likeliest_offset = layout->task_offset = offset;
        layout->misses = 0;
        return (struct ucp_owner){task, handle};
    }
    /* While no task is unseen, a hint that fails once is wrong. */
    if (handle && ++layout->misses < MISS_LIMIT && (layout->task_offset || process->maybe_unseen)) {
        struct ucp_owner found =
            layout->task_offset ? (struct ucp_owner){NULL, handle} : (struct ucp_owner){0};

        layout->likeliest_offset = offset;
        return found;
    }
    if (layout->task_offset)
        memset(layout->votes, 0, sizeof(layout->votes));
    layout->task_offset = 0;
    return search(layout, process, event);
}

void ucp_vote_for_task(struct ucp_layout *layout, const struct event *event, uint64_t handle)
{
    for (size_t word = 1; handle && !layout->task_offset && word < OPERATOR_WORDS; word++) {
        if (event_word(event, word * sizeof(uint64_t)) == handle)
            layout->votes[word] += ENOUGH_VOTES;
    }
}

void ucp_read_core_guesses(const struct ucp_layout *layout, const struct event *event,
                           int32_t guesses[CORE_OFFSET_GUESSES])
{
    uint32_t task_offset = layout->likeliest_offset ? layout->likeliest_offset : USUAL_TASK_OFFSET;

    guesses[0] = event_int(event, task_offset - CORE_BEFORE_TASK);
    guesses[1] = event_int(event, USUAL_TASK_OFFSET - CORE_BEFORE_TASK);
}

static bool is_core(int32_t number)
{
    return number >= 0 && number < CORE_LIMIT;
}

/* A true core number is the same for one of libbpu's handles, and differs between two. */
static void check_guesses(struct ucp_layout *layout, const struct known_core *core, const int32_t *guesses)
{
    for (size_t i = 0; i < CORE_OFFSET_GUESSES; i++) {
        bool *refuted = &layout->guess_refuted[i];

        *refuted |= !is_core(guesses[i]) || (core->asked != NO_CORE && core->asked != guesses[i]);
        for (const struct known_core *other = layout->cores; other < layout->cores + layout->core_count;
             other++)
            *refuted |= (other == core) != (other->guesses[i] == guesses[i]);
    }
}

static struct known_core *find_handle(struct ucp_layout *layout, uint64_t handle, const int32_t *guesses)
{
    struct known_core *core = layout->cores;

    while (core < layout->cores + layout->core_count && core->handle != handle)
        core++;
    if (core == layout->cores + CORE_LIMIT) { /* the cores have been opened anew */
        core = layout->cores;
        layout->core_count = 0;
    }
    if (core == layout->cores + layout->core_count) {
        *core = (struct known_core){handle, NO_CORE, {guesses[0], guesses[1]}};
        layout->core_count++;
    }
    return core;
}

int ucp_find_core(struct ucp_layout *layout, uint64_t handle, const int32_t guesses[CORE_OFFSET_GUESSES],
                  const struct live_task *task)
{
    int asked = core_from_mask(task ? task->task.core_id : 0);

    if (!handle)
        return asked != NO_CORE ? asked : is_core(guesses[0]) ? guesses[0] : 0;

    struct known_core *core = find_handle(layout, handle, guesses);
    core->asked = asked != NO_CORE ? asked : core->asked;
    check_guesses(layout, core, guesses);
    if (core->asked != NO_CORE)
        return core->asked;
    for (size_t i = 0; i < CORE_OFFSET_GUESSES; i++) {
        if (!layout->guess_refuted[i])
            return guesses[i];
    }
    return core - layout->cores;
}
