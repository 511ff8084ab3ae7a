#include "app/service/write_error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/service/folder.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static bool is_full(int error)
{
    return error == -ENOSPC || error == -EDQUOT || error == -EBELOW_FLOOR;
}

bool write_error_may_pass(int error)
{
    return is_full(error) || error == -EROFS;
}

const char *write_error_cause(int error)
{
    if (error == -EBELOW_FLOOR)
        return "the disk is full, or would have less free space than min-free";
    if (error == -EOVER_BUDGET)
        return "disk-budget has no room beside the first trace of a storm";
    return error == -EINVAL ? "it is not a regular file" : path_strerror(-error);
}

static const char *advice_for(int error)
{
    if (is_full(error))
        return "Free some space; writing resumes by itself.";
    if (error == -EOVER_BUDGET)
        return "Raise disk-budget.";
    if (error == -EFOREIGN)
        return "Remove it, or choose another place.";
    /* systemd sets this for every unit. */
    if (error == -EROFS && getenv("INVOCATION_ID"))
        return "If the disk is writable, add the folder to ReadWritePaths= (systemctl edit bputraced) and "
               "restart.";
    if (error == -EROFS)
        return "Make the disk writable; writing resumes by itself.";
    return "Check the path, and that its folder exists and can be written to.";
}

int write_error_note(struct write_error *last, int error, const char *path)
{
    bool is_news = error != last->code && !(is_full(error) && is_full(last->code));

    if (error && is_news) {
        snprintf(last->text, sizeof(last->text), "cannot write %s to %s: %s.", last->what, PRINTABLE(path),
                 write_error_cause(error));
        say("%s\n  %s", last->text, advice_for(error));
    } else if (is_news) {
        say("writing %s to %s again.", last->what, PRINTABLE(path));
    }
    last->failures += error != 0;
    return last->code = error;
}

void say_folder_was_deleted(const char *path)
{
    say("the folder %s was deleted, and has been made again.", PRINTABLE(path));
}
