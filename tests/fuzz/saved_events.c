/* Saved events after a sound beginning, through the decoder to every output. */
#include "formats/saved_events.h"
#include "reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);

    fprintf(file, SAVED_MAGIC "%d\n", SAVED_FORMAT);
    fwrite(&(struct event){.type = NOTE_START}, sizeof(struct event), 1, file);
    fwrite(data, 1, size, file);
    fclose(file);
    read_into_everything((const uint8_t *)text, length);
    free(text);
    return 0;
}
