/* Putting a secret in its placeholder's place. */
#include <sodium.h>
#include <strings.h>

#include "network/relay.h"

#define BASIC "Basic "

static bool replace(struct buffer *text, const char *placeholder, const char *secret)
{
        const char *found = memmem(buffer_bytes(text).data, text->size, placeholder, strlen(placeholder));
        struct buffer changed = { .exhausted = text->exhausted };

        if (!found)
                return false;
        const char *rest = found + strlen(placeholder);
        buffer_append(&changed, text->data, (size_t)(found - text->data));
        buffer_append(&changed, secret, strlen(secret));
        buffer_append(&changed, rest, (size_t)(text->data + text->size - rest));
        buffer_release(text);
        *text = changed;
        return true;
}

static bool decode_basic(struct bytes value, struct buffer *decoded)
{
        size_t size;

        if (strncasecmp(value.data, BASIC, strlen(BASIC)) != 0 || !buffer_reserve(decoded, value.size) ||
            sodium_base642bin((unsigned char *)decoded->data, value.size, value.data + strlen(BASIC),
                              value.size - strlen(BASIC), " =", &size, NULL,
                              sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0)
                return false;
        buffer_commit(decoded, size);
        return true;
}

void append_basic(struct buffer *value, const struct buffer *credentials)
{
        size_t size = sodium_base64_encoded_len(credentials->size, sodium_base64_VARIANT_ORIGINAL);

        buffer_append(value, BASIC, strlen(BASIC));
        value->exhausted |= credentials->exhausted;
        char *room = buffer_reserve(value, size);
        if (!room)
                return;
        sodium_bin2base64(room, size, (const unsigned char *)credentials->data, credentials->size,
                          sodium_base64_VARIANT_ORIGINAL);
        buffer_commit(value, size - 1);
}

void replace_placeholder(struct buffer *value, const char *placeholder, const char *secret)
{
        scoped_buffer struct buffer decoded = { 0 };

        if (replace(value, placeholder, secret) || !decode_basic(buffer_bytes(value), &decoded) ||
            !replace(&decoded, placeholder, secret))
                return;
        buffer_drop(value, value->size);
        append_basic(value, &decoded);
}
