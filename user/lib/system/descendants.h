/* The processes that a command has started, also those that left its session or lost their parent. */
#pragma once

#include "lib/system/proc.h"

struct descendant {
    pid_t pid, group;
    pid_t root; /* the ancestor that is our child; may be itself */
};

typedef ARRAY(struct descendant) descendant_array;

/*
 * Call it before the fork: from now on, orphans become our children. Returns NULL, or a NAME=VALUE that the
 * command's environment must hold.
 */
char *descendants_adopt(void);
/* For a child that works for us, and is none of the command's. Undo it once the child is reaped. */
void descendants_exclude(pid_t pid, bool excluded);
/* Those that live. `command` is 0 once it was reaped. Free `items`. */
descendant_array descendants_list(pid_t command);
