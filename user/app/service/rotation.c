#include "app/service/rotation.h"

#include <string.h>
#include <sys/stat.h>

#define FLUSH_EVERY_NS (500 * NS_PER_MS)
#define RETRY_AFTER_NS (2 * NS_PER_S)
#define ROOM_STEP (1 << 20)
/* For the item in hand and the trace's end. */
#define MARGIN (8 << 10)
/* A file may pass its size by this much, for the stages that belong to its last tasks. */
#define HELD_STAGES_SIZE (256 << 10)
#define WRITTEN_EARLY_LIMIT 4096

/* Several files must fit the budget and the disk, or each would be deleted for the next. */
static uint64_t size_limit(const struct rotation *rotation)
{
    uint64_t room = MIN(rotation->settings->disk_budget, MAX(rotation->room_for_parts, 4ULL * ROOM_STEP));

    return MIN(rotation->settings->rotate_size, room / 4);
}

static bool note_result(struct rotation *rotation, int error)
{
    if (error)
        rotation->retry_at = rotation->latest + RETRY_AFTER_NS;
    return write_error_note(&rotation->disk->write_error, error, rotation->settings->out_dir) == 0;
}

/* Whether the file and `more` bytes reach `limit`. What the writer holds back has no size until it is
 * compressed. */
static bool size_reaches(struct rotation *rotation, uint64_t more, uint64_t limit)
{
    if (output_size(rotation->output) + trace_writer_held_size(rotation->writer) + more >= limit)
        trace_writer_flush(rotation->writer);
    return output_size(rotation->output) + more >= limit;
}

static uint64_t key_of_stage(const struct item *item)
{
    return item->annotation->begin ^ item_end(item) << 32;
}

static void take_held_stage(struct sink *sink, const struct item *item)
{
    struct rotation *rotation = CONTAINER_OF(sink, struct rotation, held_sink);
    uint32_t thread = item->annotation->track.thread;

    if (size_reaches(rotation, 0, rotation->room + HELD_STAGES_SIZE) ||
        table_count(&rotation->written_early) >= WRITTEN_EARLY_LIMIT ||
        table_get(&rotation->written_early, thread, key_of_stage(item)))
        return;
    table_put(&rotation->written_early, thread, key_of_stage(item), rotation);
    rotation->partial.sink.take(&rotation->partial.sink, item);
}

void rotation_cut(struct rotation *rotation, const char *reason)
{
    if (!rotation->output)
        return;
    rotation->held_sink.take = take_held_stage;
    if (reason && strcmp(reason, "disk") != 0 && rotation->live->show_stages)
        rotation->live->show_stages(rotation->live->context, &rotation->held_sink);
    partial_trace_end(&rotation->partial, rotation->latest, reason);
    trace_writer_free(rotation->writer);

    int error = output_close(rotation->output);
    if (error) {
        rotation->disk->wanted_for_part = MARGIN;
        note_result(rotation, error);
    }
    rotation->output = NULL;
    rotation->disk->growing_part = 0;
    rotation->disk->traces++;
}

/* Opens the folder, and makes room there for the next stretch of a file that has `size` so far. */
static int reserve(struct rotation *rotation, struct folder *folder, uint64_t size)
{
    uint64_t step = MIN(ROOM_STEP, size_limit(rotation) - size);
    int error = disk_reserve(rotation->disk, rotation->settings, folder, step);

    rotation->room = size + step;
    rotation->room_for_parts = folder->room_for_parts;
    return error;
}

static void begin_file(struct rotation *rotation, uint64_t time)
{
    struct trace_name name;
    struct folder folder;
    int result = reserve(rotation, &folder, 0);

    if (result == 0)
        result = folder_create_trace(&folder, CONTINUOUS_KIND, rotation->settings->format,
                                     wall_clock_of(time), &name);
    folder_close(&folder);
    if (!note_result(rotation, MIN(result, 0)))
        return;
    rotation->fd = result;
    rotation->began = time;
    rotation->disk->growing_part = folder.last_number;
    rotation->output = output_adopt(rotation->fd, NULL);
    rotation->writer =
        trace_writer_new(rotation->output, rotation->settings->layout, rotation->settings->format);
    partial_trace_begin(&rotation->partial, rotation->preamble, time, rotation->writer);
    preamble_send_sensors(rotation->preamble, time, rotation->writer);
    output_flush(rotation->output);
}

static void grow_or_cut(struct rotation *rotation)
{
    if (!rotation->output || !size_reaches(rotation, MARGIN, rotation->room))
        return;

    uint64_t size = output_size(rotation->output);
    struct folder folder = {.fd = -1};

    if (size + MARGIN >= size_limit(rotation)) {
        rotation_cut(rotation, "rotation");
        return;
    }

    int error = output_flush(rotation->output);
    if (!error)
        error = reserve(rotation, &folder, size);
    folder_close(&folder);
    /* Once this part is closed, it can make room for the next. */
    if (error == -EBELOW_FLOOR || error == -EOVER_BUDGET || !note_result(rotation, error))
        rotation_cut(rotation, "disk");
}

static void take_tick(struct rotation *rotation)
{
    uint64_t age_limit = rotation->settings->rotate_ns;
    struct stat status;

    if (age_limit && rotation->latest - rotation->began >= age_limit) {
        rotation_cut(rotation, "rotation");
    } else if (rotation->latest - rotation->flushed >= FLUSH_EVERY_NS) {
        rotation->flushed = rotation->latest;
        trace_writer_flush(rotation->writer);
        if (output_flush(rotation->output) != 0 || fstat(rotation->fd, &status) != 0 || status.st_nlink == 0)
            rotation_cut(rotation, "disk");
    }
}

/* An idle board writes no files. */
static bool is_worth_a_file(const struct item *item)
{
    return item->kind == ITEM_CALL || item->kind == ITEM_TASK || item->kind == ITEM_STEP ||
           item->kind == ITEM_LOSS || is_annotation(item->kind);
}

void rotation_take(struct rotation *rotation, const struct item *item)
{
    bool is_stage = is_annotation(item->kind);

    if (is_stage &&
        table_remove(&rotation->written_early, item->annotation->track.thread, key_of_stage(item)))
        return;
    /* A task's runs stay in its file, and a stage stays with the later ones that a cut adds. */
    if (item->kind != ITEM_RUN && !is_stage)
        grow_or_cut(rotation);
    if (!rotation->output && is_worth_a_file(item) && rotation->latest >= rotation->retry_at)
        begin_file(rotation, MAX(rotation->latest, rotation->preamble->now));
    rotation->latest = MAX(rotation->latest, item_end(item));
    if (!rotation->output)
        return;
    if (item->kind == ITEM_END)
        rotation_cut(rotation, item->end->reason);
    else if (item->kind == ITEM_TICK)
        take_tick(rotation);
    else
        rotation->partial.sink.take(&rotation->partial.sink, item);
    if (is_stage)
        grow_or_cut(rotation);
}

void rotation_free(struct rotation *rotation)
{
    rotation_cut(rotation, NULL);
    table_clear(&rotation->written_early, NULL);
}
