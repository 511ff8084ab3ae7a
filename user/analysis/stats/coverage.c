#include "analysis/stats/coverage.h"

#include <string.h>

static void forget_older_half(struct coverage *coverage)
{
    size_t half = coverage->count / 2;

    coverage->settled = coverage->spans[half - 1].to;
    coverage->count -= half;
    memmove(coverage->spans, coverage->spans + half, coverage->count * sizeof(struct span));
}

void coverage_add(struct coverage *coverage, struct span span)
{
    struct span *spans = coverage->spans;

    if (coverage->count == COUNT_OF(coverage->spans))
        forget_older_half(coverage);
    span.from = MAX(span.from, coverage->settled);
    if (span.from >= span.to)
        return;

    size_t after = coverage->count;
    while (after > 0 && spans[after - 1].from > span.to)
        after--;

    size_t first = after;
    while (first > 0 && spans[first - 1].to >= span.from) {
        first--;
        coverage->total -= span_length(spans[first]);
        span_extend(&span, spans[first]);
    }
    if (after < coverage->count)
        memmove(spans + first + 1, spans + after, (coverage->count - after) * sizeof(span));
    spans[first] = span;
    coverage->count += first + 1 - after;
    coverage->total += span_length(span);
}
