#include "base/json.h"

enum {
        MAXIMUM_DEPTH = 128,
};

static bool is_too_deep(json_t *value, int depth)
{
        const char *key;
        json_t *child;
        size_t index;

        if (depth == MAXIMUM_DEPTH)
                return json_is_array(value) || json_is_object(value);
        if (json_is_array(value))
                json_array_foreach (value, index, child)
                        if (is_too_deep(child, depth + 1))
                                return true;
        if (json_is_object(value))
                json_object_foreach (value, key, child)
                        if (is_too_deep(child, depth + 1))
                                return true;
        return false;
}

/* Jansson's own messages quote the input. */
static const char *describe(const json_error_t *problem)
{
        switch (json_error_code(problem)) {
        case json_error_stack_overflow:
                return "JSON is nested deeper than the limit of 128";
        case json_error_invalid_utf8:
                return "the text is not UTF-8; save it as UTF-8";
        case json_error_premature_end_of_input:
                return "the JSON ends too early";
        case json_error_end_of_input_expected:
                return "text follows the JSON value";
        case json_error_null_character:
        case json_error_null_byte_in_key:
                return "a string holds a NUL";
        case json_error_duplicate_key:
                return "a key stands twice in one object";
        case json_error_numeric_overflow:
                return "a number is too large";
        default:
                return "this is not valid JSON; look for a comment, NaN, a missing or trailing comma, or a "
                       "wrong "
                       "quote";
        }
}

int json_parse(struct bytes text, const char *name, size_t flags, json_t **value, cloche_error *error)
{
        json_error_t problem;

        if (is_utf16(text))
                return fail(error, "%s is UTF-16; save it as UTF-8", name);
        /* Jansson accepts a NUL straight after a number or a literal. */
        if (memchr(text.data, 0, text.size))
                return fail(error, "%s holds a NUL byte", name);
        text = without_bom(text);
        errno = 0;
        scoped_json json_t *parsed =
                json_loadb(text.data, text.size, flags | JSON_REJECT_DUPLICATES, &problem);
        /* Jansson drops a character that it has no memory for, and reports other such failures as syntax. */
        if (errno == ENOMEM)
                return fail_memory(error);
        if (!parsed)
                return fail(error, "%s:%d: %s", name, problem.line, describe(&problem));
        if (is_too_deep(parsed, 0))
                return fail(error, "%s: JSON is nested deeper than the limit of 128", name);
        *value = take(parsed);
        return 0;
}

static int append_piece(const char *piece, size_t size, void *buffer)
{
        return buffer_sink(buffer, piece, size);
}

static void write_escape(char c, struct buffer *text)
{
        static const char meant[] = "\"\\\b\t\n\f\r", written[] = "\"\\btnfr";
        const char *known = c ? strchr(meant, c) : NULL;

        if (known)
                buffer_append(text, (char[]){ '\\', written[known - meant] }, 2);
        else
                buffer_format(text, "\\u%04x", c);
}

/* Nearly every string is ASCII that needs no escape. False for another. */
static bool write_plain_string(struct bytes string, struct buffer *text)
{
        char *room = buffer_reserve(text, string.size + 2);

        for (size_t at = 0; room && at < string.size; at++) {
                const unsigned char c = (unsigned char)string.data[at];

                if (c < ' ' || c > '~' || c == '"' || c == '\\') {
                        explicit_bzero(room, at + 1);
                        return false;
                }
                room[at + 1] = (char)c;
        }
        if (room) {
                room[0] = room[string.size + 1] = '"';
                buffer_commit(text, string.size + 2);
        }
        return room;
}

int json_write_string(struct bytes string, struct buffer *text, cloche_error *error)
{
        size_t written = 0;

        if (write_plain_string(string, text))
                return 0;
        if (!is_utf8(string))
                return fail(error, "a string that is not UTF-8 cannot be written as JSON");
        buffer_append(text, "\"", 1);
        for (size_t at = 0; at < string.size; at++) {
                char c = string.data[at];

                if ((unsigned char)c >= ' ' && c != '"' && c != '\\')
                        continue;
                buffer_append(text, string.data + written, at - written);
                write_escape(c, text);
                written = at + 1;
        }
        buffer_append(text, string.data + written, string.size - written);
        buffer_append(text, "\"", 1);
        return 0;
}

static int dump(const json_t *value, size_t flags, struct buffer *text, cloche_error *error)
{
        return !value || json_dump_callback(value, append_piece, text, flags | JSON_ENCODE_ANY) < 0
                       ? fail_memory(error)
                       : 0;
}

static int write_compact(json_t *value, struct buffer *text, cloche_error *error);

static int write_members(json_t *object, struct buffer *text, cloche_error *error)
{
        size_t count = 0, key_size;
        const char *key;
        json_t *member;

        buffer_append(text, "{", 1);
        json_object_keylen_foreach (object, key, key_size, member) {
                buffer_append(text, ",", count++ > 0);
                TRY(json_write_string((struct bytes){ key, key_size }, text, error));
                buffer_append(text, ":", 1);
                TRY(write_compact(member, text, error));
        }
        buffer_append(text, "}", 1);
        return 0;
}

static int write_items(const json_t *array, struct buffer *text, cloche_error *error)
{
        buffer_append(text, "[", 1);
        for (size_t i = 0; i < json_array_size(array); i++) {
                buffer_append(text, ",", i > 0);
                TRY(write_compact(json_array_get(array, i), text, error));
        }
        buffer_append(text, "]", 1);
        return 0;
}

/* Faster than Jansson's writer, which decodes each character and checks each container for a cycle. That
 * matters in a batch, which writes a record for each job. */
static int write_compact(json_t *value, struct buffer *text, cloche_error *error)
{
        if (json_is_object(value))
                return write_members(value, text, error);
        if (json_is_array(value))
                return write_items(value, text, error);
        if (json_is_string(value))
                return json_write_string(
                        (struct bytes){ json_string_value(value), json_string_length(value) }, text, error);
        if (json_is_real(value) || !value)
                return dump(value, 0, text, error);
        if (json_is_integer(value)) {
                buffer_format(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
                return 0;
        }

        const char *word = json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false";
        buffer_append(text, word, strlen(word));
        return 0;
}

int json_write(const json_t *value, size_t flags, struct buffer *text, cloche_error *error)
{
        TRY(flags == JSON_COMPACT ? write_compact((json_t *)value, text, error)
                                  : dump(value, flags, text, error));
        return buffer_check(text, error);
}

int json_export(const json_t *value, size_t flags, char **text, cloche_error *error)
{
        scoped_buffer struct buffer written = { 0 };

        TRY(json_write(value, flags, &written, error));
        *text = take(written.data);
        return 0;
}
