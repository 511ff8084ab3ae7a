/* The part of system/proc.h that needs a process's address space, whose pages and lock can stall. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/system/reader.h"
#include "lib/system/target_file.h"

#define PAGE_IS_PRESENT_OR_SWAPPED (3ULL << 62)

enum part {
    PART_MAPS,
    PART_COMMAND_LINE,
    PART_ENVIRONMENT,
    PART_MEMORY,
    PART_STACK,
};

static const struct {
    const char *file, *title;
    enum resource resource;
} parts[] = {
    [PART_MAPS] = {"maps", "mappings", RESOURCE_MAPPINGS},
    [PART_COMMAND_LINE] = {"cmdline", "command line", RESOURCE_MEMORY},
    [PART_ENVIRONMENT] = {"environ", "environment", RESOURCE_MEMORY},
    [PART_MEMORY] = {"mem", "memory", RESOURCE_MEMORY},
    [PART_STACK] = {"mem", "memory", RESOURCE_MEMORY},
};

struct proc_request {
    enum part part;
    pid_t thread;
    uint64_t start, size;
};

static bool parse_mapping(char *line, bool only_code, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    unsigned major, minor;
    uint64_t inode;
    char rights[5];
    int path_at = 0;

    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->start,
               &mapping->end, rights, &mapping->offset, &major, &minor, &inode, &path_at) != 7 ||
        (only_code && rights[2] != 'x') || !inode)
        return false;
    line[strcspn(line, "\n")] = '\0';
    if (text_ends_with(line, deleted))
        line[strlen(line) - strlen(deleted)] = '\0';
    mapping->device = makedev(major, minor);
    mapping->inode = inode;
    mapping->path = line + path_at;
    return true;
}

static bool is_resident(const struct proc_request *request)
{
    int pages = open_formatted(O_RDONLY, "/proc/%d/pagemap", request->thread);
    uint64_t page = request->start / getpagesize(), entry;
    bool resident = pages >= 0;

    for (; resident && page * getpagesize() < request->start + request->size; page++)
        resident = pread(pages, &entry, sizeof(entry), page * sizeof(entry)) == sizeof(entry) &&
                   (entry & PAGE_IS_PRESENT_OR_SWAPPED);
    if (pages >= 0)
        close(pages);
    return resident;
}

/*
 * A read of /proc/PID/mem holds the process's memory lock while it waits for a page, and the process would
 * hang at its next mmap(). So we wait for the page through its file, which takes no lock.
 */
static int prefetch(const struct proc_request *request)
{
    FILE *maps = fdopen(open_formatted(O_RDONLY, "/proc/%d/maps", request->thread), "r");
    struct mapping mapping;
    char *line = NULL;
    size_t capacity = 0;
    int error = 0;

    while (maps && !error && getline(&line, &capacity, maps) > 0) {
        if (parse_mapping(line, false, &mapping) && mapping.start < request->start + request->size &&
            request->start < mapping.end)
            error = target_file_prefetch(request->thread, &mapping, MAX(mapping.start, request->start),
                                         MIN(mapping.end, request->start + request->size));
    }
    free(line);
    if (maps)
        fclose(maps);
    return error;
}

static int read_job(void *data, int *unused)
{
    const struct proc_request *request = data;
    enum resource resource = parts[request->part].resource;

    (void)unused;
    if (!reader_may_touch(resource, request->thread) ||
        (request->part == PART_MEMORY && !is_resident(request) &&
         (prefetch(request) != 0 || !reader_may_touch(resource, request->thread))))
        return -ETIMEDOUT;

    int fd = open_formatted(O_RDONLY, "/proc/%d/%s", request->thread, parts[request->part].file);
    if (fd < 0)
        return fd;

    int error =
        request->start && lseek(fd, request->start, SEEK_SET) == -1 ? -errno : reader_copy(fd, request->size);
    close(fd);
    return error;
}

/* Returns the size, or a negative errno. Free `*bytes`, which end in a NUL, either way. */
static ssize_t read_part(pid_t pid, struct proc_request request, char **bytes)
{
    char subject[64];
    size_t size;

    *bytes = NULL;
    FILE *output = open_memstream(bytes, &size);
    if (!output)
        return -ENOMEM;
    request.thread = proc_live_thread(pid);
    snprintf(subject, sizeof(subject), "the %s of process %d", parts[request.part].title, pid);

    int error =
        reader_run(&(struct reader_call){read_job, &request, sizeof(request), -1, output, subject}, NULL);
    fclose(output);
    return error ? error : (ssize_t)size;
}

static ssize_t read_into(void *to, pid_t pid, enum part part, uint64_t start, size_t size)
{
    char *bytes;
    ssize_t got = read_part(pid, (struct proc_request){.part = part, .start = start, .size = size}, &bytes);

    if (got > 0)
        memcpy(to, bytes, got);
    free(bytes);
    return got;
}

ssize_t proc_read_memory(pid_t pid, void *to, size_t size, uint64_t address)
{
    return read_into(to, pid, PART_MEMORY, address, size);
}

ssize_t proc_read_stack(pid_t pid, void *to, size_t size, uint64_t address)
{
    return read_into(to, pid, PART_STACK, address, size);
}

ssize_t proc_read_environment(pid_t pid, char *to, size_t size)
{
    return read_into(to, pid, PART_ENVIRONMENT, 0, size);
}

bool proc_command_line(pid_t pid, char *text, size_t size)
{
    ssize_t length = read_into(text, pid, PART_COMMAND_LINE, 0, size - 1);

    text[MAX(length, 0)] = '\0';
    for (ssize_t i = 0; i < length - 1; i++)
        text[i] = text[i] ? text[i] : ' ';
    return length > 0;
}

static int visit_mappings(pid_t pid, bool only_code, mapping_visitor *visit, void *context)
{
    struct mapping mapping;
    char *text;
    ssize_t size = read_part(pid, (struct proc_request){.part = PART_MAPS, .size = UINT64_MAX}, &text);

    for (char *rest = size > 0 ? text : NULL; rest;) {
        if (parse_mapping(strsep(&rest, "\n"), only_code, &mapping))
            visit(context, &mapping);
    }
    free(text);
    return MIN(size, 0);
}

int proc_visit_code(pid_t pid, mapping_visitor *visit, void *context)
{
    return visit_mappings(pid, true, visit, context);
}

int proc_visit_files(pid_t pid, mapping_visitor *visit, void *context)
{
    return visit_mappings(pid, false, visit, context);
}
