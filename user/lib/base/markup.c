#include "lib/base/markup.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

void markup_write_text(struct output *output, const char *text, size_t character_limit)
{
    size_t size = 4 * strlen(text) + 8; /* a byte can become \xNN */
    char *buffer = allocate(size);
    const char *valid = text_for_terminal(buffer, size, text);

    for (size_t length; *valid && character_limit-- > 0; valid += length) {
        /* U+FFFE and U+FFFF are UTF-8, but not XML. */
        bool forbidden = text_starts_with(valid, "\xef\xbf\xbe") || text_starts_with(valid, "\xef\xbf\xbf");

        length = utf8_length(valid);
        if (forbidden || strchr("<>&\"'", *valid))
            output_printf(output, "&#%d;", forbidden ? 0xfffd : *valid);
        else
            output_write(output, valid, length);
    }
    free(buffer);
}
