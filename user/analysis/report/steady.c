#include "analysis/report/steady.h"

void steady_explain(struct finding *finding, const struct report *report, const struct model *model)
{
    (void)finding;
    (void)report;
    (void)model;
}
