#include "app/doctor/tar.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <tar.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_SIZE 512

struct header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[TMAGLEN], version[TVERSLEN], unused[247];
};
_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

static const char zeros[BLOCK_SIZE];

static void write_header(struct output *output, const char *name, uint32_t size)
{
    struct header header = {
        .mode = "0000644", .user = "0000000", .group = "0000000", .type = REGTYPE, .magic = TMAGIC};
    unsigned sum = 0;

    snprintf(header.name, sizeof(header.name), "%s", name);
    snprintf(header.size, sizeof(header.size), "%011o", size);
    snprintf(header.time, sizeof(header.time), "%011o", (uint32_t)time(NULL));
    memcpy(header.version, TVERSION, TVERSLEN);
    memset(header.checksum, ' ', sizeof(header.checksum));
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    snprintf(header.checksum, sizeof(header.checksum), "%06o", sum);
    output_write(output, &header, sizeof(header));
}

static void fill_block(struct output *output, size_t size)
{
    output_write(output, zeros, -size % BLOCK_SIZE);
}

void tar_add(struct output *output, const char *name, const void *bytes, size_t size)
{
    write_header(output, name, size);
    output_write(output, bytes, size);
    fill_block(output, size);
}

void tar_add_file(struct output *output, const char *name, int fd)
{
    struct stat status;
    uint32_t size = fstat(fd, &status) == 0 ? MIN(status.st_size, INT32_MAX) : 0;

    write_header(output, name, size);
    for (uint32_t done = 0; done < size; done += OUTPUT_PIECE_LIMIT) {
        size_t piece = MIN(size - done, OUTPUT_PIECE_LIMIT);
        char *to = output_reserve(output);

        /* The header has promised that many bytes. */
        if (pread(fd, to, piece, done) != (ssize_t)piece)
            memset(to, 0, piece);
        output_commit(output, to + piece);
    }
    fill_block(output, size);
}

void tar_finish(struct output *output)
{
    output_write(output, zeros, sizeof(zeros));
    output_write(output, zeros, sizeof(zeros));
}
