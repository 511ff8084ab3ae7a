/* `--config FILE`: the file, and the rules that it gives a model. */
#include <stdlib.h>

#include "app/service/config.h"

static bool take_no_key(void *context, const char *key, const char *value, const char **expected)
{
    (void)context, (void)key, (void)value, (void)expected;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct settings settings;

    settings_init(&settings);

    char *error =
        config_parse("input", (const char *)data, size, &settings, &(struct other_keys){take_no_key, NULL});
    for (const char *next = error; next && *next; next++) {
        if ((unsigned char)*next < ' ')
            abort();
    }
    settings_rules_for(&settings, "yolov8n");
    settings_free(&settings);
    free(error);
    return 0;
}
