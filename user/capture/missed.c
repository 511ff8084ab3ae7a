#include "capture/missed.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/units.h"

#define PID_LIMIT 8192
/* For its list of mappings, and a library that is found, opened and read. */
#define DESCRIPTORS_NEEDED 4

bool missed_has(const struct missed *missed, pid_t pid)
{
    return table_get(&missed->pids, 0, pid);
}

void missed_add(struct missed *missed, pid_t pid, const char *reason)
{
    if (missed_has(missed, pid))
        return;
    if (table_count(&missed->pids) == PID_LIMIT)
        missed_free(missed);
    table_put(&missed->pids, 0, pid, missed);
    missed->count++;
    /* Only at powers of two, so that a service does not fill the journal. */
    if (reason && !(missed->count & (missed->count - 1)))
        say("process %d is not traced, or only in part (%s missed so far): %s", pid,
            format_count(missed->count).text, reason);
}

bool missed_add_if_no_descriptor(struct missed *missed, pid_t pid, int error)
{
    if (error != -EMFILE && error != -ENFILE)
        return false;
    missed_add(missed, pid,
               "we have run out of file descriptors.\n"
               "  Raise the limit (ulimit -n, or LimitNOFILE for the service).");
    return true;
}

bool missed_check_descriptors(struct missed *missed, pid_t pid)
{
    int fds[DESCRIPTORS_NEEDED], count = 0;

    while (count < DESCRIPTORS_NEEDED && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;

    int error = count < DESCRIPTORS_NEEDED ? -errno : 0;
    while (count > 0)
        close(fds[--count]);
    return !missed_add_if_no_descriptor(missed, pid, error);
}

void missed_send(struct missed *missed, struct stream *stream)
{
    if (missed->count > missed->sent)
        stream_note(stream, NULL, .type = NOTE_LOSS, .time = monotonic_ns(),
                    .value = {0, missed->count - missed->sent});
    missed->sent = missed->count;
}

void missed_free(struct missed *missed)
{
    table_clear(&missed->pids, NULL);
}
