#include "model/core.h"

void core_serve(struct core *core, struct step *fc)
{
    struct span *latest = &core->busy[(core->busy_count + CORE_HISTORY - 1) % CORE_HISTORY];

    fc->start = MAX(fc->begin, latest->to);
    fc->end = MAX(fc->end, fc->start);
    if (core->busy_count > 0 && fc->start == latest->to)
        latest->to = fc->end;
    else
        core->busy[core->busy_count++ % CORE_HISTORY] = (struct span){fc->start, fc->end};
}

uint64_t core_free_since(const struct core *core)
{
    return core->busy_count > 0 ? core_busy_span(core, 0)->to : 0;
}

const struct span *core_busy_span(const struct core *core, size_t age)
{
    if (age >= MIN(core->busy_count, CORE_HISTORY))
        return NULL;
    return &core->busy[(core->busy_count - 1 - age) % CORE_HISTORY];
}
