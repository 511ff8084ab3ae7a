/* Sentences on what in a report was guessed or not seen. */
#include "analysis/report/findings.h"
#include "analysis/report/memory.h"
#include "analysis/report/topics.h"

#define STALL_NOTE_LIMIT 5

/* A guess about fewer of a model's tasks moves none of its figures much. */
#define NOTABLE_SHARE 0.01
/* Work that was not seen makes a task's BPU time longer than its best, or than its estimate. */
#define STEADY_BPU_TIME 1.1

static uint64_t if_notable(uint64_t tasks, uint64_t of_all)
{
    return tasks >= NOTABLE_SHARE * of_all ? tasks : 0;
}

static bool may_hide_queueing(const struct model *model)
{
    const struct histogram *bpu = &model->counters.parts[PART_BPU];
    uint64_t estimate_ns = 0;

    array_for_each(step, &model->steps)
        estimate_ns += step->estimate_ns;
    return histogram_mean(bpu) > STEADY_BPU_TIME * (estimate_ns ? MIN(estimate_ns, bpu->min) : bpu->min) ||
           bpu->max > 2 * bpu->min;
}

static void add_note(sentence_list *notes, uint64_t tasks, const char *text)
{
    if (tasks)
        *array_append(notes) = format_text("For %s, %s.", format_counted(tasks, "task", "tasks").text, text);
}

static void add_mark_notes(const struct mark_problems *problems, sentence_list *notes)
{
    static const char *const texts[MARK_PROBLEM_COUNT] = {
        [MARK_NEVER_ENDED] = "had a begin and no end, and cannot be shown",
        [MARK_NEVER_BEGUN] = "had an end and no begin on the same thread, and cannot be shown",
        [MARK_FRAME_NEVER_BEGUN] = "ended a frame that had not begun, or had already ended",
        [MARK_NAMELESS] = "had no name that we could read; see " NAMELESS_MARK,
        [MARK_TOO_LONG] = "had a name of 255 bytes or more, which is cut there",
        [MARK_NOT_UTF8] = "had a name that is not UTF-8",
        [MARK_TOO_MANY_NAMES] = "had a new name after too many different ones; see " OTHER_MARKS
                                ". Put numbers in the frame's id, not in the name",
    };

    for (enum mark_problem problem = 0; problem < MARK_PROBLEM_COUNT; problem++) {
        if (problems->counts[problem])
            *array_append(notes) = format_text(
                "%s %s.", format_counted(problems->counts[problem], "mark", "marks").text, texts[problem]);
    }
}

/* The recorder knew the loop for longer than its trace shows, and has limits of its own. */
static void add_stall_notes(const stall_list *stalls, sentence_list *notes)
{
    size_t shown = 0;

    array_for_each(stall, stalls) {
        if (!stall->is_placed && shown++ < STALL_NOTE_LIMIT)
            *array_append(notes) =
                format_text("The recorder saw a stall of %s that is not listed as an incident: %s.",
                            format_time(span_length(stall->span)).text, stall->where);
    }
}

sentence_list report_notes(const struct report *report)
{
    uint64_t by_order = 0, unpaired = 0, split_partial = 0, name_guessed = 0;
    sentence_list notes = {0};

    report_for_each_model(model, report) {
        by_order += if_notable(model->by_pairing[PAIRING_ORDER], model->counters.tasks);
        unpaired += if_notable(model->by_pairing[PAIRING_NONE], model->counters.tasks);
        split_partial += may_hide_queueing(model) ? model->split_partial : 0;
        name_guessed += model->name_guessed;
    }
    if (report->missed_processes)
        *array_append(&notes) = format_text(
            "%s could not be traced, or only in part, so tasks may be missing. The tracer said why "
            "when it ran.",
            format_counted(report->missed_processes, "process", "processes").text);
    if (report->lost_events)
        *array_append(&notes) = copy_text("Events were lost, so counts and rates are too low and some tasks "
                                          "are incomplete. Capture with a larger --buffer.");
    add_note(&notes, if_notable(report->cut_tasks, report->tasks),
             "the start was not traced, so the model is not known");
    add_note(&notes, by_order,
             "BPU work was paired by order: the latency is measured, its parts are a guess");
    add_note(&notes, unpaired, "no BPU work could be paired, so only the latency is known");
    add_note(
        &notes, split_partial,
        "the split into queue and BPU time is partial: others' work may be unseen, or the core may preempt");
    add_note(&notes, name_guessed, "the model's name is a guess, found in the program's memory");
    add_stall_notes(&report->stalls, &notes);
    add_mark_notes(&report->mark_problems, &notes);
    memory_add_notes(report, &notes);
    topics_add_notes(report, &notes);
    return notes;
}
