/* Any text can be judged, and a line that assigns a secret is found whatever comes before it. */
#include "base/buffer.h"
#include "secret/content.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped_buffer struct buffer text = { 0 };

        text_holds_secret((struct bytes){ (const char *)data, size });
        buffer_append(&text, data, size);
        buffer_format(&text, "\nAPI_TOKEN=made-up-value\n");
        if (!text_holds_secret(buffer_bytes(&text)))
                abort();
        return 0;
}
