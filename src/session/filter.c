/* Jansson keeps members in their order, so a walk of the parsed value meets the strings and numbers in the
 * order of the text. A cursor follows along, and only the tokens that hold a secret are rewritten. */
#include "session/filter.h"

#include "secret/secrets.h"
#include "session/cursor.h"

enum {
        SHORTEST_SECRET_IN_NUMBER = 6,
        STRETCH_SIZE = 1024,
};

struct pass {
        const struct filter *filter;
        struct cursor cursor;
        const char *copied; /* the text before this has reached the output */
        struct buffer *output;
        cloche_error *error;
        const char *stretch_end; /* of the text that was searched last */
        bool suspect; /* that stretch holds a secret as it stands; else only decoding can bring one out */
        bool checks_containers;
        bool quotes_large_integers;
};

static const char *const answer_keys[] = { "id", "ok", "protocol", "error", "metrics", NULL };
static const char *const error_keys[] = { "code", "message", NULL };

static bool has_brackets(struct bytes value)
{
        return value.size >= SHORTEST_SECRET_IN_NUMBER &&
               (memchr(value.data, '{', value.size) || memchr(value.data, '[', value.size));
}

int filter_start(struct filter *filter, const cloche_secrets *secrets, const guess_list *imports,
                 const struct matcher *all, cloche_error *error)
{
        struct matcher_sources sources = { .bound = secrets, .guessed = *imports };
        bool has_short = false;

        filter->has_guesses = imports->count;
        list_each (import, imports)
                filter->has_brackets |= has_brackets(import->value);
        for (size_t i = 0; i < cloche_secrets_count(secrets); i++) {
                filter->has_brackets |= has_brackets(secrets_at(secrets, i)->value);
                has_short |= secrets_at(secrets, i)->value.size < SHORTEST_SECRET_IN_NUMBER;
        }
        if (!all)
                TRY(matcher_of(sources, &filter->owned[0], error));
        filter->all = filter->long_only = all ? all : filter->owned[0];
        if (!has_short)
                return 0;
        sources.shortest_bound = SHORTEST_SECRET_IN_NUMBER;
        TRY(matcher_of(sources, &filter->owned[1], error));
        filter->long_only = filter->owned[1];
        return 0;
}

void filter_release(struct filter *filter)
{
        for (size_t i = 0; i < COUNT(filter->owned); i++)
                matcher_free(take(filter->owned[i]));
}

/* One search of a stretch clears many tokens at once, and a secret slows down only its neighbours. */
static int search_ahead(struct pass *pass, struct bytes token)
{
        size_t rest = (size_t)(pass->cursor.end - token.data);

        if (token.data + token.size <= pass->stretch_end)
                return 0;
        token.size = rest - token.size > STRETCH_SIZE ? token.size + STRETCH_SIZE : rest;
        pass->stretch_end = token.data + token.size;
        return matcher_finds(pass->filter->all, token, &pass->suspect, pass->error);
}

static int replace(struct pass *pass, struct bytes token, struct bytes text)
{
        scoped_json json_t *string = json_stringn_nocheck(text.data, text.size);

        buffer_append(pass->output, pass->copied, (size_t)(token.data - pass->copied));
        pass->copied = token.data + token.size;
        return json_write(string, 0, pass->output, pass->error);
}

/* A secret that is not UTF-8 can match a part of a character. */
static void mend_characters(struct buffer *text)
{
        for (size_t at = 0, size; at < text->size; at += size ? size : 1)
                if (!(size = utf8_character_size((struct bytes){ text->data + at, text->size - at })))
                        text->data[at] = '?';
}

/* Leaves `redacted` empty if the string holds no secret. */
static int redact_string(struct pass *pass, struct bytes token, struct bytes text, struct buffer *redacted)
{
        scoped_buffer struct buffer encoded = { 0 };
        bool found, has_escapes = token.size != text.size + 2;

        TRY(search_ahead(pass, token));
        if (!has_escapes && !pass->suspect)
                return 0;
        TRY(redact_text(pass->filter->all, text, redacted, pass->error));
        found = redacted->size != text.size || memcmp(buffer_bytes(redacted).data, text.data, text.size) != 0;
        if (found)
                mend_characters(redacted);
        else
                buffer_drop(redacted, redacted->size);
        if (!has_escapes || !pass->suspect)
                return 0;
        /* A secret with a backslash may have been written unescaped. It is then in the raw token, and not in
         * the decoded string. */
        if (found) {
                scoped_json json_t *string = json_stringn_nocheck(redacted->data, redacted->size);

                TRY(json_write(string, 0, &encoded, pass->error));
                token = buffer_bytes(&encoded);
        }
        TRY(matcher_finds(pass->filter->long_only, token, &found, pass->error));
        if (found) {
                buffer_release(redacted);
                buffer_format(redacted, REDACTED);
        }
        return buffer_check(redacted, pass->error);
}

static int filter_string(struct pass *pass, const json_t *string)
{
        scoped_buffer struct buffer redacted = { 0 };
        struct bytes token = next_string(&pass->cursor);

        TRY(redact_string(pass, token,
                          (struct bytes){ json_string_value(string), json_string_length(string) },
                          &redacted));
        return redacted.size ? replace(pass, token, buffer_bytes(&redacted)) : 0;
}

/* An exponent moves the point into the digits, where the number that is meant has none. */
static int finds_around_point(struct pass *pass, struct bytes token, bool *found)
{
        char digits[64];
        size_t size = 0;

        for (size_t i = 0; i < token.size && size < sizeof digits; i++)
                if (token.data[i] != '.')
                        digits[size++] = token.data[i];
        return matcher_finds(pass->filter->long_only, (struct bytes){ digits, size }, found, pass->error);
}

static int filter_number(struct pass *pass)
{
        bool has_exponent = false, found = false;
        struct bytes token = next_number(&pass->cursor, &has_exponent);

        TRY(search_ahead(pass, token));
        if (pass->suspect && token.size >= SHORTEST_SECRET_IN_NUMBER)
                TRY(matcher_finds(pass->filter->long_only, token, &found, pass->error));
        if (!found && has_exponent)
                TRY(finds_around_point(pass, token, &found));
        if (found)
                return replace(pass, token, bytes_of(REDACTED));
        return pass->quotes_large_integers && !has_exponent && is_large_integer(token)
                       ? replace(pass, token, token)
                       : 0;
}

/* `given` has the object's new keys, each with the last number that was put behind it. */
static int make_unique(const json_t *object, json_t *given, struct buffer *key, cloche_error *error)
{
        size_t size = key->size;
        json_int_t number = json_integer_value(json_object_getn(given, key->data, size));

        while (json_object_get(object, key->data) || json_object_get(given, key->data)) {
                number = number < 2 ? 2 : number + 1;
                key->size = size;
                buffer_format(key, "#%" JSON_INTEGER_FORMAT, number);
                TRY(buffer_check(key, error));
        }
        if (json_object_set_new_nocheck(given, key->data, json_integer(0)) < 0 ||
            (number && json_object_setn_new_nocheck(given, key->data, size, json_integer(number)) < 0))
                return fail_memory(error);
        return 0;
}

static int filter_key(struct pass *pass, const json_t *object, const char *key, json_t **given)
{
        scoped_buffer struct buffer redacted = { 0 };
        struct bytes token = next_string(&pass->cursor);

        TRY(redact_string(pass, token, bytes_of(key), &redacted));
        if (!redacted.size)
                return 0;
        if (!*given)
                *given = json_object();
        TRY(make_unique(object, *given, &redacted, pass->error));
        return replace(pass, token, buffer_bytes(&redacted));
}

static bool is_one_of(const char *key, const char *const *keys)
{
        while (keys && *keys)
                if (same(key, *keys++))
                        return true;
        return false;
}

static int filter_value(struct pass *pass, json_t *value, const char *const *own_keys);

/* An everyday word that was guessed to be secret is hidden only after its name. */
static int filter_member(struct pass *pass, const char *key, json_t *member, const char *const *own_keys)
{
        struct cursor ahead = pass->cursor;
        bool has_exponent = false, found = false;

        if (!pass->filter->has_guesses || !(json_is_string(member) || json_is_number(member)))
                return filter_value(pass, member, own_keys);
        struct bytes token =
                json_is_string(member) ? next_string(&ahead) : next_number(&ahead, &has_exponent);
        TRY(matcher_finds_named(pass->filter->all, key,
                                json_is_string(member) ? bytes_of(json_string_value(member)) : token, &found,
                                pass->error));
        if (!found)
                return filter_value(pass, member, own_keys);
        pass->cursor = ahead;
        return replace(pass, token, bytes_of(REDACTED));
}

static int filter_object(struct pass *pass, json_t *object, const char *const *own_keys)
{
        scoped_json json_t *given = NULL;
        const bool is_answer = own_keys == answer_keys;
        const char *key;
        json_t *member;

        json_object_foreach (object, key, member) {
                if (is_one_of(key, own_keys))
                        next_string(&pass->cursor);
                else
                        TRY(filter_key(pass, object, key, &given));

                if (is_answer && same(key, "id") && json_is_string(member))
                        next_string(&pass->cursor);
                else
                        TRY(filter_member(pass, key, member,
                                          is_answer && same(key, "error") ? error_keys : NULL));
        }
        return 0;
}

static int filter_members(struct pass *pass, json_t *container, const char *const *own_keys)
{
        if (json_is_object(container))
                return filter_object(pass, container, own_keys);
        for (size_t i = 0, count = json_array_size(container); i < count; i++)
                TRY(filter_value(pass, json_array_get(container, i), NULL));
        return 0;
}

/* A secret that is JSON itself can stand whole in the text, though none of its strings gives it away. */
static int filter_suspect_container(struct pass *pass, json_t *container, const char *const *own_keys)
{
        const char *start = next_bracket(&pass->cursor);
        bool found = false;

        TRY(filter_members(pass, container, own_keys));

        struct bytes token = { start, (size_t)(next_bracket(&pass->cursor) + 1 - start) };
        if (!own_keys && pass->copied <= start)
                TRY(matcher_finds(pass->filter->long_only, token, &found, pass->error));
        return found ? replace(pass, token, bytes_of(REDACTED)) : 0;
}

static int filter_value(struct pass *pass, json_t *value, const char *const *own_keys)
{
        if (json_is_string(value))
                return filter_string(pass, value);
        if (json_is_number(value))
                return filter_number(pass);
        if (!json_is_object(value) && !json_is_array(value))
                return 0;
        return pass->checks_containers ? filter_suspect_container(pass, value, own_keys)
                                       : filter_members(pass, value, own_keys);
}

static int filter_text(struct pass pass, struct bytes text, json_t *value, const char *const *own_keys)
{
        pass.cursor = (struct cursor){ text.data, text.data + text.size };
        pass.copied = pass.stretch_end = text.data;
        if (pass.filter->has_brackets)
                TRY(matcher_finds(pass.filter->long_only, text, &pass.checks_containers, pass.error));
        if (pass.filter->all || pass.quotes_large_integers)
                TRY(filter_value(&pass, value, own_keys));
        buffer_append(pass.output, pass.copied, (size_t)(pass.cursor.end - pass.copied));
        return buffer_check(pass.output, pass.error);
}

int filter_answer(const struct filter *filter, struct bytes text, json_t *answer, struct buffer *output,
                  cloche_error *error)
{
        return filter_text((struct pass){ filter, .output = output, .error = error }, text, answer,
                           answer_keys);
}

int json_parse_any(struct bytes text, const char *name, json_t **value, cloche_error *error)
{
        const size_t flags = JSON_ALLOW_NUL | JSON_DECODE_ANY;

        /* Reals are slower to read, so only where they are needed. */
        if (json_parse(text, name, flags, value, error) == 0)
                return 0;
        return json_parse(text, name, flags | JSON_DECODE_INT_AS_REAL, value, error);
}

int filter_parse(const struct filter *filter, struct bytes text, const char *name, json_t **value,
                 cloche_error *error)
{
        scoped_json json_t *parsed = NULL;
        scoped_buffer struct buffer redacted = { 0 };

        TRY(json_parse_any(text, name, &parsed, error));
        TRY(filter_text(
                (struct pass){ filter, .output = &redacted, .error = error, .quotes_large_integers = true },
                text, parsed, NULL));
        return json_parse(buffer_bytes(&redacted), name, JSON_ALLOW_NUL | JSON_DECODE_ANY, value, error);
}
