#include "analysis/profile/formats.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/markup.h"
#include "lib/base/text.h"

/* Without its script. svg.js fits it to the window, and reads the other sizes from the picture. */
#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define CHARACTER_WIDTH 7.3
#define LABEL_INSET 3

#define HEADER_HEIGHT 62
#define FOOTER_HEIGHT 32
/* Narrower frames, a twentieth of a pixel, would only swell the file. */
#define SMALLEST_SHARE (1.0 / 24000)

extern const char svg_style[], svg_script[];
__asm__(".pushsection .rodata\n"
        "svg_style: .incbin \"user/analysis/profile/svg.css\"\n.byte 0\n"
        "svg_script: .incbin \"user/analysis/profile/svg.js\"\n.byte 0\n"
        ".popsection");

struct flame_drawing {
    const struct profile *profile;
    struct output *output;
    size_t deepest;
    uint64_t next_start[STACK_DEPTH_LIMIT + 2]; /* for each row: the weight to the left of its next frame */
};

static size_t depth_of(const struct profile_node *node)
{
    return node->stack ? node->stack->depth : 0;
}

static bool is_visible(const struct profile *profile, const struct profile_node *node)
{
    return node->total > 0 && node->total >= profile->root.total * SMALLEST_SHARE;
}

static bool measure(void *context, const struct profile_node *node)
{
    struct flame_drawing *drawing = context;

    if (!is_visible(drawing->profile, node))
        return false;
    drawing->deepest = MAX(drawing->deepest, depth_of(node));
    return true;
}

/* By name, so that a function keeps its colour from one graph to the next. */
static void write_colour(struct flame_drawing *drawing, const struct stack_frame *frame)
{
    uint32_t hash = 0;

    for (const char *at = frame->name; *at; at++)
        hash = (hash + (uint8_t)*at) * 2654435761U;

    unsigned hue = frame->kind == STACK_FRAME_KERNEL   ? 95
                   : frame->kind == STACK_FRAME_PYTHON ? 255
                   : drawing->profile->off_cpu         ? 190
                                                       : 8;
    bool is_program = frame->kind == STACK_FRAME_USER || frame->kind == STACK_FRAME_PYTHON;
    unsigned saturation = is_program ? 85 : frame->kind == STACK_FRAME_KERNEL ? 45 : 0;
    output_printf(drawing->output, "hsl(%u,%u%%,%u%%)", hue + (hash >> 24) % 40, saturation,
                  66 + (hash >> 16) % 14);
}

static void write_label(struct output *output, const char *name, double width)
{
    size_t room = MAX(width - 2 * LABEL_INSET, 0) / CHARACTER_WIDTH;

    if (strlen(name) <= room) {
        markup_write_text(output, name, SIZE_MAX);
    } else if (room >= 3) {
        markup_write_text(output, name, room - 1);
        output_printf(output, "…");
    }
}

static void write_tip(struct flame_drawing *drawing, const struct stack_frame *frame, uint64_t weight)
{
    struct output *output = drawing->output;

    output_printf(output, "<title>");
    markup_write_text(output, frame->name, SIZE_MAX);
    output_printf(output, " (%s, %.2f%%)%s", profile_format_weight(drawing->profile, weight).text,
                  profile_percent(drawing->profile, weight), frame->module[0] ? " in " : "");
    markup_write_text(output, frame->module, SIZE_MAX);
    output_printf(output, "</title>");
}

static bool draw_frame(void *context, const struct profile_node *node)
{
    struct flame_drawing *drawing = context;
    struct output *output = drawing->output;
    const struct stack_frame *frame =
        node->stack ? node->stack->frame : stack_frame_of(STACK_FRAME_NOTE, "all", "");
    size_t depth = depth_of(node);
    uint64_t start = drawing->next_start[depth];

    drawing->next_start[depth + 1] = start;
    drawing->next_start[depth] += node->total;
    if (!is_visible(drawing->profile, node))
        return false;

    double scale = (double)(WIDTH - 2 * MARGIN) / drawing->profile->root.total;
    double x = MARGIN + start * scale, width = node->total * scale;
    size_t y = HEADER_HEIGHT + (drawing->deepest - depth) * ROW_HEIGHT;
    output_printf(output, "<g class=\"frame\" data-at=\"%zu %" PRIu64 " %" PRIu64 "\" data-name=\"", depth,
                  start, node->total);
    markup_write_text(output, frame->name, SIZE_MAX);
    output_printf(output, "\">");
    write_tip(drawing, frame, node->total);
    output_printf(output, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"", x, y, width,
                  ROW_HEIGHT - 1);
    write_colour(drawing, frame);
    output_printf(output, "\"/><text x=\"%.2f\" y=\"%zu\">", x + LABEL_INSET, y + 12);
    write_label(output, frame->name, width);
    output_printf(output, "</text></g>\n");
    return true;
}

static void write_text(struct output *output, const char *class, int x, size_t y, const char *text)
{
    output_printf(output, "<text class=\"%s\" x=\"%d\" y=\"%zu\">", class, x, y);
    markup_write_text(output, text ? text : "", SIZE_MAX);
    output_printf(output, "</text>\n");
}

static void write_opening(struct output *output, size_t height)
{
    output_printf(output,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" viewBox=\"0 0 %d %zu\" "
                  "data-layout=\"%d %.1f %d %d %d\">\n"
                  "<style>\n%s</style>\n<rect class=\"paper\" width=\"%d\" height=\"%zu\" fill=\"#fff\"/>\n",
                  WIDTH, height, MARGIN, CHARACTER_WIDTH, LABEL_INSET, HEADER_HEIGHT, FOOTER_HEIGHT,
                  svg_style, WIDTH, height);
}

void svg_write(struct profile *profile, struct output *output)
{
    struct flame_drawing drawing = {.profile = profile, .output = output};

    profile_walk(profile, measure, &drawing);
    size_t height = HEADER_HEIGHT + (drawing.deepest + 1) * ROW_HEIGHT + FOOTER_HEIGHT;
    write_opening(output, height);
    write_text(output, "heading", MARGIN, 24, profile->title);
    write_text(output, "subtitle", MARGIN, 46, profile->subtitle);
    write_text(output, "details", MARGIN, height - 10, profile->root.total ? "" : "No samples.");
    profile_walk(profile, draw_frame, &drawing);
    output_printf(output, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}
