#include "launch/scrub.h"

#include <sodium.h>

#include "plan/identity.h"

static json_t *scrub_from(const struct matcher *matcher, struct bytes text, size_t start)
{
        scoped_buffer struct buffer redacted = { 0 };

        if (!matcher)
                return json_text(text);
        buffer_append(&redacted, text.data, start);
        if (redact_text(matcher, (struct bytes){ text.data + start, text.size - start }, &redacted, NULL) <
                    0 ||
            redacted.exhausted)
                return NULL;
        return json_text(buffer_bytes(&redacted));
}

json_t *scrub_text(const struct matcher *matcher, struct bytes text)
{
        /* A path stays absolute, whatever is hidden of it. */
        return scrub_from(matcher, text, text.size && text.data[0] == '/');
}

static json_t *scrub_template(const struct matcher *matcher, struct bytes text)
{
        return scrub_from(matcher, text, placeholder_size(text.data));
}

static json_t *scrub_encoded(const struct matcher *matcher, const json_t *encoded)
{
        scoped_buffer struct buffer decoded = { 0 };
        size_t size = json_string_length(encoded);
        char *room = buffer_reserve(&decoded, size);

        if (!room || sodium_base642bin((unsigned char *)room, size, json_string_value(encoded), size, NULL,
                                       &size, NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
                return NULL;
        buffer_commit(&decoded, size);
        return scrub_template(matcher, buffer_bytes(&decoded));
}

static bool is_own_word(const char *key)
{
        static const char *const keys[] = { "profile", "network", "umask", "user", "kind" };

        for (size_t i = 0; i < COUNT(keys); i++)
                if (same(key, keys[i]))
                        return true;
        return ends_with(key, "sha256");
}

static int scrub_members(const struct matcher *matcher, json_t *container, bool of_variables);

/* A new reference to what takes the value's place. */
static json_t *scrub_value(const struct matcher *matcher, json_t *value, bool of_variables)
{
        const json_t *encoded = of_variables ? NULL : json_object_get(value, "base64");

        if (json_is_string(value))
                return scrub_template(matcher,
                                      (struct bytes){ json_string_value(value), json_string_length(value) });
        if (encoded)
                return scrub_encoded(matcher, encoded);
        return scrub_members(matcher, value, of_variables) < 0 ? NULL : json_incref(value);
}

static int scrub_members(const struct matcher *matcher, json_t *container, bool of_variables)
{
        const char *key;
        json_t *value;
        size_t index;

        json_array_foreach (container, index, value)
                TRY(json_array_set_new(container, index, scrub_value(matcher, value, false)));
        json_object_foreach (container, key, value)
                if (of_variables || !is_own_word(key))
                        TRY(json_object_set_new(
                                container, key,
                                scrub_value(matcher, value, !of_variables && same(key, "env"))));
        return 0;
}

static json_t *scrub_number(const struct matcher *matcher, json_t *number)
{
        scoped_buffer struct buffer text = { 0 };
        bool found;

        if (json_write(number, JSON_ENCODE_ANY, &text, NULL) < 0 ||
            matcher_finds(matcher, buffer_bytes(&text), &found, NULL) < 0)
                return NULL;
        return found ? scrub_from(matcher, buffer_bytes(&text), 0) : json_incref(number);
}

json_t *scrub_foreign(const struct matcher *matcher, json_t *value)
{
        const char *key;
        json_t *member;
        size_t index;

        if (!matcher || json_is_boolean(value) || json_is_null(value))
                return json_incref(value);
        if (json_is_number(value))
                return scrub_number(matcher, value);
        if (json_is_string(value))
                return scrub_from(matcher,
                                  (struct bytes){ json_string_value(value), json_string_length(value) }, 0);

        scoped_json json_t *copy = json_is_array(value) ? json_array() : json_object();
        json_array_foreach (value, index, member)
                if (json_array_append_new(copy, scrub_foreign(matcher, member)) < 0)
                        return NULL;
        json_object_foreach (value, key, member) {
                scoped_json json_t *name = scrub_from(matcher, bytes_of(key), 0);

                if (!name || json_object_set_new(copy, json_string_value(name) ?: "",
                                                 scrub_foreign(matcher, member)) < 0)
                        return NULL;
        }
        return take(copy);
}

int scrub_document(const struct matcher *matcher, json_t *document)
{
        return matcher ? scrub_members(matcher, document, false) : 0;
}
