#include "analysis/html/diff_page.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/html/sections.h"

static const char style[] =
    "<style>\n"
    ".passed { --colour: #2e9e58; } .failed { --colour: #d6423b; } .unmeasured { --colour: #e08214; }\n"
    ".old { --colour: #8d959d; } .new { --colour: #2f6fde; }\n"
    ".bars { width: 30%; } .bars i { display: block; height: 5px; margin: 2px 0; background: var(--colour); "
    "}\n"
    ".within { color: var(--faint); } .most { background: var(--card); font-weight: bold; }\n"
    "td { width: 11%; } td:first-child { width: auto; } time { white-space: nowrap; }\n"
    "tbody th { color: inherit; font-weight: inherit; }\n"
    "@media (max-width: 780px) { tr > :first-child { min-width: 6em; } table { font-size: 13px; } }\n"
    "</style>\n";

static void write_input(const char *label, const struct diff_input *input, struct output *output)
{
    const struct capture_start *start = &input->report->first;
    char *summary = diff_summary(input);

    output_printf(output, "<p class=facts><b class='key %s'>%s</b>", label, label);
    write_marked_up(output, "<span>", summary, "</span> ");
    if (start->wall_clock_ns)
        output_printf(output, "<time>%.10s %.8s</time> ", format_wall_clock(start->wall_clock_ns).text,
                      format_time_of_day(start->wall_clock_ns).text);
    if (start->command)
        write_marked_up(output, "<code>", start->command, "</code>");
    output_printf(output, "</p>\n");
    free(summary);
}

static void write_gates(const struct comparison *comparison, struct output *output)
{
    static const enum gate_status order[] = {GATE_FAILED, GATE_UNMEASURED, GATE_PASSED};
    static const char *const titles[] = {
        [GATE_PASSED] = "Passed", [GATE_FAILED] = "Failed", [GATE_UNMEASURED] = "Not measured"};

    for (size_t i = 0; i < COUNT_OF(order); i++) {
        array_for_each(result, &comparison->results) {
            if (result->status != order[i])
                continue;
            output_printf(output, "<p class='finding %s'><b>%s</b> ", gate_status_names[order[i]],
                          titles[order[i]]);
            write_marked_up(output, "<code>", result->option, "</code><br>");
            write_marked_up(output, "", result->text, ".</p>\n");
        }
    }
    array_for_each(note, &comparison->notes)
        write_marked_up(output, "<p class=note>Note: ", *note, "</p>\n");
}

static void write_bar(const char *class, double value, double longest, struct output *output)
{
    if (value >= 0)
        output_printf(output, "<i class=%s style='width:%.1f%%'></i>", class, percent_of(value, longest));
}

/* The bars of a table's times share one scale. */
static void write_row(const struct comparison *comparison, const struct diff_row *row, double longest,
                      struct output *output)
{
    write_marked_up(output,
                    row->role == ROW_PART || row->kind ? "<th scope=row class=part>" : "<th scope=row>",
                    row->label, "");
    if (comparison->old)
        output_printf(output, "<td>%s", diff_format_value(row, row->old.value).text);
    output_printf(output, "<td>%s", diff_format_value(row, row->new.value).text);
    if (comparison->old && diff_is_within_noise(row))
        output_printf(output, "<td class=within>(%s)<td>%s", diff_format_change(row).text,
                      diff_format_noise(row).text);
    else if (comparison->old)
        output_printf(output, "<td>%s<td>%s", diff_format_change(row).text, diff_format_noise(row).text);
    output_printf(output, "<td class='bars wide' aria-hidden=true>");
    if (row->unit == UNIT_TIME) {
        write_bar("old", row->old.value, longest, output);
        write_bar("new", row->new.value, longest, output);
    }
    output_printf(output, "\n");
}

static void write_table(const struct comparison *comparison, const struct diff_subject *subject,
                        struct output *output)
{
    const struct diff_row *largest = diff_largest_change(subject);
    double longest = 0;

    array_for_each(row, &subject->rows) {
        if (row->unit == UNIT_TIME)
            longest = fmax(longest, fmax(row->old.value, row->new.value));
    }
    write_marked_up(output, "<div class=scrolls tabindex=0 role=region aria-label=\"", subject->name, "\">");
    output_printf(output, "<table>\n<thead><tr><td>%s<td class=wide><tbody>\n",
                  comparison->old ? "<th>old<th>new<th>change<th>noise" : "<th>value");
    array_for_each(row, &subject->rows) {
        if (!diff_row_is_shown(row))
            continue;
        output_printf(output, "<tr%s>", row == largest ? " class=most" : "");
        write_row(comparison, row, longest, output);
    }
    output_printf(output, "</table></div>\n");
}

void html_write_diff(const struct comparison *comparison, struct output *output)
{
    write_page_start("bputraced diff", output);
    output_printf(output, "%s<main>\n<h1>bputraced diff</h1>\n", style);
    if (comparison->old)
        write_input("old", comparison->old, output);
    write_input("new", comparison->new, output);
    write_gates(comparison, output);
    array_for_each(subject, &comparison->subjects) {
        if (!diff_subject_is_shown(subject))
            continue;

        char *heading = diff_heading(comparison, subject);
        write_marked_up(output, "<section><h2>", heading, "</h2>\n");
        free(heading);
        if (!comparison->old || subject->in_old == subject->in_new)
            write_table(comparison, subject, output);
        output_printf(output, "</section>\n");
    }
    if (comparison->old)
        output_printf(output, "<p class=hint>The noise is how large a change can be by chance. A change in "
                              "brackets is within it.</p>\n");
    output_printf(output, "</main>\n</html>\n");
}
