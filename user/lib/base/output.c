#include "lib/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define FLUSH_SIZE (128 << 10)
#define READER_TIMEOUT_S 3

struct output {
    int fd, error;
    char *name;
    struct path_location location; /* if we opened it */
    bool created, regular, compress;
    bool is_live, reader_is_slow;
    uint64_t written;
    size_t used;
    char buffer[FLUSH_SIZE + OUTPUT_PIECE_LIMIT];
};

static const char *advice_for(int error)
{
    switch (error) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "What was written so far is intact. Free some space, or choose another place.";
    case EPIPE:
        return "The program that read our output has gone.";
    case ETIMEDOUT:
        return "The program that read our output has stopped reading. What it got so far is intact.";
    case ENOENT:
        return "Make its folder first, or choose another place.";
    case EFOREIGN:
        return "Remove it, or choose another place.";
    default:
        return "Choose another place.";
    }
}

static void say_cannot_write(const char *name, int error)
{
    say("cannot write %s: %s.\n  %s", PRINTABLE(name), path_strerror(error), advice_for(error));
}

static int fail(struct output *output, int error)
{
    if (!output->error) {
        if (output->name)
            say_cannot_write(output->name, error);
        output->error = -error;
    }
    return output->error;
}

struct output *output_adopt(int fd, const char *name)
{
    struct output *output = allocate(sizeof(*output));
    struct stat status;

    output->fd = fd;
    output->location.folder = -1;
    output->name = name ? copy_text(name) : NULL;
    output->regular = fd != STDOUT_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return output;
}

static int open_existing(const struct path_location *location)
{
    struct stat status;
    int handle = location_find(location, &status);

    if (handle < 0)
        return handle;

    int fd = open_formatted(O_WRONLY | O_NOCTTY, "%s", descriptor_path(handle).text);
    close(handle);
    return fd;
}

struct output *output_open(const char *path)
{
    if (strcmp(path, "-") == 0)
        return output_adopt(STDOUT_FILENO, "standard output");

    struct path_location location;
    int fd = path_locate(path, PATH_FOLLOW_LAST, &location) ?: location_create(&location, 0640);
    bool created = fd >= 0;
    if (fd == -EEXIST)
        fd = open_existing(&location);
    if (fd < 0) {
        say_cannot_write(path, -fd);
        location_close(&location);
        return NULL;
    }
    if (created)
        give_to_sudo_user(fd);

    struct output *output = output_adopt(fd, path);
    output->created = created;
    output->location = location;
    output->compress = output->regular && !location.is_proc_link &&
                       (text_ends_with(path, ".gz") || text_ends_with(path, ".tgz"));
    return output;
}

static int write_all(int fd, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, bytes, size);

        if (written < 0 && errno != EINTR)
            return -errno;
        bytes += MAX(written, 0);
        size -= MAX(written, 0);
    }
    return 0;
}

static bool stop_requested;

void output_watch_reader(struct output *output)
{
    struct stat status;

    output->is_live =
        fstat(output->fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void output_request_stop(void)
{
    stop_requested = true;
}

static bool is_asked_to_stop(void)
{
    sigset_t pending;

    sigpending(&pending);
    return stop_requested || sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

/* Signals are held back during a capture, so a write that blocks could not be interrupted. */
static int wait_for_reader(struct output *output)
{
    for (int seconds = 1; poll(&(struct pollfd){output->fd, POLLOUT, 0}, 1, 1000) == 0; seconds++) {
        if (!output->reader_is_slow)
            say("the reader of %s is not keeping up, so events may be lost.", PRINTABLE(output->name));
        output->reader_is_slow = true;
        if (seconds >= READER_TIMEOUT_S && is_asked_to_stop())
            return -ETIMEDOUT;
    }
    return 0;
}

/* In pieces that a pipe takes whole, and that end with a line if they can. */
static int write_to_reader(struct output *output, const char *bytes, size_t size)
{
    int error = 0;

    for (size_t piece; size > 0 && !error && !(error = wait_for_reader(output));
         size -= piece, bytes += piece) {
        const char *line_end = size > PIPE_BUF ? memrchr(bytes, '\n', PIPE_BUF) : NULL;

        piece = line_end ? (size_t)(line_end + 1 - bytes) : MIN(size, PIPE_BUF);
        error = write_all(output->fd, bytes, piece);
    }
    return error;
}

static void cut_to_written(struct output *output)
{
    if (output->regular && ftruncate(output->fd, output->written) != 0)
        fail(output, errno);
}

int output_flush(struct output *output)
{
    size_t size = output->used;

    output->used = 0;
    if (output->written == 0 && !output->created)
        cut_to_written(output);
    if (output->error)
        return output->error;

    int error = output->is_live ? write_to_reader(output, output->buffer, size)
                                : write_all(output->fd, output->buffer, size);
    if (error) {
        fail(output, -error);
        cut_to_written(output);
        return error;
    }
    output->written += size;
    return 0;
}

char *output_reserve(struct output *output)
{
    return output->buffer + output->used;
}

void output_commit(struct output *output, const char *end)
{
    output->used = end - output->buffer;
    if (output->used >= FLUSH_SIZE)
        output_flush(output);
}

void output_write(struct output *output, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += OUTPUT_PIECE_LIMIT) {
        size_t piece = MIN(size - done, OUTPUT_PIECE_LIMIT);

        output_commit(output, mempcpy(output_reserve(output), (const char *)bytes + done, piece));
    }
}

void output_printf(struct output *output, const char *format, ...)
{
    char *to = output_reserve(output);
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(to, OUTPUT_PIECE_LIMIT, format, arguments);
    va_end(arguments);
    output_commit(output, to + clamp(MAX(length, 0), 0, OUTPUT_PIECE_LIMIT - 1));
}

int output_error(const struct output *output)
{
    return output->error;
}

uint64_t output_size(const struct output *output)
{
    return output->written + output->used;
}

static void output_free(struct output *output)
{
    location_close(&output->location);
    free(output->name);
    free(output);
}

static int compress_file(const void *context, int to)
{
    int from = *(const int *)context;
    struct stat status;

    if (fstat(from, &status) || fchmod(to, status.st_mode & ACCESSPERMS) ||
        fchown(to, status.st_uid, status.st_gid))
        say_debug("cannot keep the owner and mode of the output: %m");

    gzFile packed = gzdopen(to, "wb1");
    char chunk[1 << 16];
    ssize_t size;

    if (!packed) {
        close(to);
        return -ENOMEM;
    }
    while ((size = read(from, chunk, sizeof(chunk))) > 0 && gzwrite(packed, chunk, size) == size)
        continue;
    int error = size == 0 ? 0 : -errno;
    if (gzclose(packed) != Z_OK && !error)
        error = errno ? -errno : -EIO;
    return error;
}

/* Traces are compressed only on closing, since Perfetto loads nothing from a gzip stream cut short. */
static int gzip_in_place(const struct output *output)
{
    int from = open_formatted(O_RDONLY, "%s", descriptor_path(output->fd).text);

    if (from < 0)
        return from;

    int error = location_replace(&output->location, compress_file, &from);
    close(from);
    return error;
}

int output_close(struct output *output)
{
    int error = output_flush(output);

    if (!error && output->compress && (error = gzip_in_place(output)) != 0)
        say("cannot compress %s: %s.\n  It is whole, but not compressed.", PRINTABLE(output->name),
            strerror(-error));
    if (output->fd != STDOUT_FILENO && close(output->fd) != 0)
        error = fail(output, errno);
    output_free(output);
    return error;
}

void output_abandon(struct output *output)
{
    struct stat status;

    if (!output)
        return;
    if (output->created && fstat(output->fd, &status) == 0)
        location_remove(&output->location, status.st_ino);
    if (output->fd != STDOUT_FILENO)
        close(output->fd);
    output_free(output);
}

bool is_same_file(const char *path, const char *other)
{
    struct stat first, second;

    return stat(path, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
