#include "app/service/disk.h"

struct spared disk_spared(const struct disk *disk)
{
    return disk->first_traces;
}

static int make_room(struct disk *disk, const struct settings *settings, struct folder *folder, uint64_t size,
                     const struct spared *spared)
{
    int error = folder_open(folder, settings->out_dir);

    if (folder->made && !disk->write_error.code)
        say_folder_was_deleted(settings->out_dir);
    if (!error)
        error = folder_make_room(folder, settings, size, spared);
    disk->bytes = folder->used;
    return error;
}

int disk_reserve(struct disk *disk, const struct settings *settings, struct folder *folder, uint64_t size)
{
    struct spared spared = disk->first_traces;

    spared.is_for_part = true;
    if (disk->growing_part)
        spared.numbers[spared.count++] = disk->growing_part;

    int error = make_room(disk, settings, folder, size, &spared);
    disk->wanted_for_part = error ? size : 0;
    return error;
}

int disk_inspect(struct disk *disk, const struct settings *settings)
{
    struct folder folder;
    int error = disk->wanted_for_part && !disk->wanted
                    ? disk_reserve(disk, settings, &folder, disk->wanted_for_part)
                    : make_room(disk, settings, &folder, disk->wanted, &disk->first_traces);

    if (!error)
        disk->wanted = 0;
    folder_close(&folder);
    return error && disk->write_error.code ? error
                                           : write_error_note(&disk->write_error, error, settings->out_dir);
}
