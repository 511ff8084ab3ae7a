/* What a report says of ROS 2's topics and callbacks. */
#pragma once

#include "analysis/report/findings.h"

struct topic_finding {
    const struct topic *topic;
    const struct subscriber *subscriber;
    const struct blocker *blocker; /* NULL if the transport is slow */
    double delay_ns;               /* for each of the subscriber's messages, on average */
    struct finding finding;
};

typedef ARRAY(struct topic_finding) topic_finding_list;

/* topic_findings.c. The longest delay first. */
topic_finding_list topic_findings_make(const struct report *report);
void topic_findings_free(topic_finding_list *findings);
/* Appends words such as "the callback for /image" or "timer 1". */
void add_callback_name(char **text, const char *name);
/* The node's name, or else the process's; from base/names.h. */
const char *node_name(const struct report *report, uint32_t pid);

/* topics.c */
void topics_print(const struct report *report, FILE *to, size_t limit);
void callbacks_print(const struct report *report, FILE *to);
/* The members `topics` and `callbacks`. Names come from `named`, which may be a longer report. */
void json_topics(struct json_writer *json, const struct report *report, const struct report *named);
void topics_add_notes(const struct report *report, sentence_list *notes);
