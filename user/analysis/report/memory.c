#include "analysis/report/memory.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/text.h"

#define IDENTIFIER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

const char *process_label(const struct report *report, uint32_t pid)
{
    char label[64];

    snprintf(label, sizeof(label), "%s (pid %u)",
             (char *)table_get(&report->thread_names, pid, 0) ?: "process", pid);
    return name_from(label);
}

/* A command that finds the caller in the source. The name is the program's, so only plain words get into it.
 */
static char *command_to_find(const char *caller)
{
    const char *offset = strstr(caller, "+0x"), *scope_end = strrchr(caller, ':');
    const char *word = scope_end ? scope_end + 1 : caller;
    int length = strspn(word, IDENTIFIER_CHARACTERS);

    if (offset && !caller[strspn(caller, SHELL_PLAIN_CHARACTERS)])
        return format_text("addr2line -Cfe ./%.*s %s", (int)(offset - caller), caller, offset + 1);
    if (!offset && length > 0)
        return format_text("grep -rnw %.*s .", length, word);
    return copy_text("grep -rnE 'hbSysAlloc|hbUCPMalloc|hb_mem_alloc' .");
}

static struct finding describe_leak(const struct report *report, const struct leak *leak)
{
    const struct memory_caller *caller = leak->caller;
    struct finding finding = {LIMIT_APPLICATION, {REASON_LEAK}, 1, .next = command_to_find(caller->name)};

    finding.text = copy_text(process_label(report, leak->process->pid));
    text_append(
        &finding.text,
        " probably leaks shared memory, %s a second. %s allocates more than is freed, and reached %s, %s.",
        format_size(leak->bytes_per_second).text,
        strcmp(caller->name, UNKNOWN_CALLER) == 0 ? "A function that we could not name" : caller->name,
        format_counted(caller->highest.buffers, "buffer", "buffers").text,
        format_size(MAX(caller->highest.bytes, 0)).text);
    if (leak->process->failures)
        text_append(&finding.text, " %s failed.",
                    format_counted(leak->process->failures, "allocation", "allocations").text);
    if (report->lost_events)
        text_append(&finding.text, " Events were lost, so we may have missed frees.");
    return finding;
}

static int by_rate(const void *left, const void *right)
{
    const struct leak *leak = left, *other = right;

    return (leak->bytes_per_second < other->bytes_per_second) -
           (leak->bytes_per_second > other->bytes_per_second);
}

leak_list leaks_find(const struct report *report)
{
    leak_list leaks = {0};

    array_for_each(process, &report->memory.list) {
        array_for_each(caller, &(*process)->callers) {
            struct memory_growth growth = memory_growth_of(*process, *caller);
            struct leak leak = {*process, *caller, .bytes_per_second = growth.bytes_per_second};

            if (!growth.is_leak)
                continue;
            leak.finding = describe_leak(report, &leak);
            *array_append(&leaks) = leak;
        }
    }
    if (leaks.count > 1)
        qsort(leaks.items, leaks.count, sizeof(*leaks.items), by_rate);
    return leaks;
}

void leaks_free(leak_list *leaks)
{
    array_for_each(leak, leaks)
        finding_free(&leak->finding);
    free(leaks->items);
}

static double allocation_rate(const struct report *report, const struct process_memory *process)
{
    return report->length_ns ? (double)process->allocations * NS_PER_S / report->length_ns : 0;
}

char *summary_of_memory(const struct report *report, const struct process_memory *process)
{
    char *text = copy_text(process_label(report, process->pid));
    double per_frame = memory_allocations_per_frame(process);

    text_append(&text, ": %s shared at the end, %s at most; %s", format_size(process->live_bytes).text,
                format_size(process->peak_bytes).text,
                format_counted(process->allocations, "allocation", "allocations").text);
    if (per_frame > 0)
        text_append(&text, ", %s a frame", format_figure(per_frame).text);
    if (process->failures)
        text_append(&text, "; %s failed", format_count(process->failures).text);
    return text;
}

void json_memory(struct json_writer *json, const struct report *report)
{
    json_open(json, "memory", '[');
    array_for_each(entry, &report->memory.list) {
        const struct process_memory *process = *entry;
        double per_frame = memory_allocations_per_frame(process);

        json_open(json, NULL, '{');
        json_integer(json, "pid", process->pid);
        json_integer(json, "live_bytes", process->live_bytes);
        json_integer(json, "peak_bytes", process->peak_bytes);
        json_integer(json, "allocations", process->allocations);
        json_number(json, "allocations_per_second", allocation_rate(report, process));
        if (per_frame >= 0)
            json_number(json, "allocations_per_frame", per_frame);
        json_integer(json, "failed_allocations", process->failures);
        json_number(json, "growth_bytes_per_second", memory_growth_rate(process));
        json_text(json, "counted_from", process->is_partial ? "attach" : "start");
        json_close(json, '}');
    }
    json_close(json, ']');
}

void memory_add_notes(const struct report *report, sentence_list *notes)
{
    bool is_partial = false;

    array_for_each(process, &report->memory.list)
        is_partial |= (*process)->is_partial;
    if (is_partial)
        *array_append(notes) =
            copy_text("Shared memory that was allocated before we attached is not counted.");
    if (report->memory.left_out)
        *array_append(notes) = format_text("Shared memory is counted only for the first %zu processes.",
                                           report->memory.list.count);
}
