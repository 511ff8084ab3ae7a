#include "sources/bpu/absences.h"

void absences_add(struct absences *absences, const struct absence *absence)
{
    absences->ring[absences->count++ % ABSENCES_REMEMBERED] = *absence;
}

static uint64_t tail_within(struct span span, uint64_t length, struct span window)
{
    return elapsed(MAX(elapsed(length, span.to), window.from), MIN(span.to, window.to));
}

struct absence_sum absences_within(const struct absences *absences, struct span window)
{
    struct absence_sum sum = {.complete = absences->count <= ABSENCES_REMEMBERED};

    for (uint64_t age = 1; age <= MIN(absences->count, ABSENCES_REMEMBERED); age++) {
        const struct absence *absence = &absences->ring[(absences->count - age) % ABSENCES_REMEMBERED];
        struct span span = absence->span;

        sum.off_ns += tail_within(span, span.to - span.from, window);
        sum.likely_wait_ns += tail_within(span, absence->likely_wait_ns, window);
        sum.longest_wait_ns += tail_within(span, absence->longest_wait_ns, window);
        if (span.from <= window.from) {
            sum.complete = true;
            break;
        }
    }
    return sum;
}
