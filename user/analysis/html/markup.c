#include <math.h>

#include "analysis/html/sections.h"
#include "lib/base/markup.h"

double round_step(double range, unsigned steps)
{
    double least = MAX(range, 1e-9) / steps, power = pow(10, floor(log10(least)));

    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

size_t colour_of(const struct report *report, const char *name)
{
    size_t place = 0;

    report_for_each_model(model, report) {
        if (model->name == name || place == COLOUR_COUNT)
            return place;
        place++;
    }
    return COLOUR_COUNT;
}

void write_marked_up(struct output *output, const char *before, const char *text, const char *after)
{
    output_printf(output, "%s", before);
    markup_write_text(output, text, SIZE_MAX);
    output_printf(output, "%s", after);
}
