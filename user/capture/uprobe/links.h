/* Binds programs to instructions of a file, in whichever way this kernel has. */
#pragma once

#include <sys/types.h>

#include "capture/probes/plan.h"
#include "capture/uprobe/programs.h"

/* Quickest to remove first. */
enum link_method {
    LINK_MULTI,   /* Linux 6.6 */
    LINK_TRACEFS, /* the only one before 4.17 */
    LINK_PMU,
    LINK_NONE,
};

struct uprobe_link {
    int fd;
    int tracefs_event; /* or 0 */
    int anchor;        /* see closer.h; or -1 */
};

typedef ARRAY(struct uprobe_link) link_array;

enum uprobe_support {
    UPROBES_ABSENT,
    UPROBES_PRESENT,
    UPROBES_UNKNOWN, /* before Linux 4.17 only tracefs can tell, and we cannot write to it */
};

enum uprobe_support uprobe_support(void);
/* The first from `first` on that we can use. It may start the closer, which the caller stops. */
enum link_method links_choose_method(struct programs *programs, enum link_method first);

struct link_target {
    int file;
    pid_t pid; /* 0: every process */
};

/* Appends to `links`, even if it then fails with a negative errno. */
int links_attach(link_array *links, struct programs *programs, enum link_method method,
                 struct link_target target, const site_array *sites);
/* Empties the array. */
void links_detach(link_array *links);
