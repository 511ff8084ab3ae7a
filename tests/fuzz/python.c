/* The input is an interpreter's memory. Its first byte chooses the version. */
#include <string.h>

#include "lib/python/frames.h"
#include "lib/python/stack.h"
#include "scratch.h"

#define MEMORY_SIZE (2 * PYTHON_PAGE_SIZE)
#define THREAD 8

static void put(uint8_t *bytes, size_t at, uint64_t value)
{
    memcpy(bytes + at, &value, sizeof(value));
}

/* One running frame with a name, a file and a line table. Random bytes would hardly ever get so far. */
static void write_sound_thread(uint8_t *bytes, const struct python_layout *layout)
{
    const uint64_t link = 256, frame = 320, code = 768, text = 1024, lines = 1152;

    put(bytes, THREAD + layout->thread.frame, layout->minor < 11 ? frame : link);
    put(bytes, link + layout->thread.current_frame, frame);
    put(bytes, frame + layout->frame.code, code);
    put(bytes, frame + layout->frame.position,
        layout->minor < 11 ? 20 : code + layout->code.instructions + 20);
    put(bytes, frame + layout->frame.state, layout->minor < 11 ? layout->minor < 10 : UINT32_MAX);
    put(bytes, frame + layout->frame.locals, frame);
    put(bytes, code + layout->code.name, text);
    put(bytes, code + layout->code.file, text);
    put(bytes, code + layout->code.lines, lines);
    put(bytes, text + PYTHON_OBJECT_LENGTH, strlen("_bootstrap"));
    put(bytes, text + PYTHON_TEXT_STATE, 0xe4);
    strcpy((char *)bytes + text + layout->text.ascii, "_bootstrap");
    put(bytes, lines + PYTHON_OBJECT_LENGTH, 32);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct python_memory memory;
    static union python_reading_buffer buffer;
    struct python_range all = {0, MEMORY_SIZE};
    uint8_t bytes[MEMORY_SIZE] = {0};
    char name[PYTHON_THREAD_NAME_SIZE];

    if (!size)
        return 0;
    memory.layout = python_layout_of(PYTHON_OLDEST + data[0] % (PYTHON_NEWEST - PYTHON_OLDEST + 1));
    write_sound_thread(bytes, memory.layout);
    /* The rest changes one byte with every three. */
    for (size_t i = 1; i + 3 <= size; i += 3)
        bytes[(data[i] | data[i + 1] << 8) % 1536] = data[i + 2];
    memory.fd = scratch_file(bytes, sizeof(bytes)).fd;
    memory.ranges.items = &all;
    memory.ranges.count = 1;

    memset(&buffer.reading, 0, sizeof(buffer.reading));
    python_read_frames(&memory, THREAD, &buffer);
    if (buffer.reading.frames_size > PYTHON_FRAMES_SIZE || (size < 4 && !buffer.reading.frames_size))
        abort();
    python_stack_from(&buffer.reading);
    python_read_thread_name(&memory, THREAD, name);
    close(memory.fd);
    return 0;
}
