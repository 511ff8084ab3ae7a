/* The incidents as the page lists them: like errors are one entry. */
#pragma once

#include "analysis/report/state.h"

struct listed_incident {
    const struct incident *incident;
    size_t number; /* from 1, in the order of the JSON */
    size_t entry;  /* the number of the first incident like it, which heads their entry */
    size_t rank; /* of that entry, from 0; errors and the rest count apart, so that neither hides the other */
};

/* Worst first. Free `items`. */
typedef ARRAY(struct listed_incident) listed_incidents;

listed_incidents list_incidents(const struct report *report);

static inline bool heads_entry(const struct listed_incident *listed)
{
    return listed->entry == listed->number;
}
