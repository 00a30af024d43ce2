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
        /* Jansson lets one pass straight after a number or a literal. */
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

int json_write(const json_t *value, size_t flags, struct buffer *text, cloche_error *error)
{
        if (!value || json_dump_callback(value, append_piece, text, flags | JSON_ENCODE_ANY) < 0)
                return fail_memory(error);
        return buffer_check(text, error);
}

int json_export(const json_t *value, size_t flags, char **text, cloche_error *error)
{
        scoped_buffer struct buffer written = { 0 };

        TRY(json_write(value, flags, &written, error));
        *text = take(written.data);
        return 0;
}
