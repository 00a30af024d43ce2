#include "secret/expansion.h"

#include "secret/names.h"

enum {
        DEPTH_LIMIT = 16,
};

#define TO_KEEP_IT "write \\$ or use single quotes to keep it as text"

struct expander {
        struct expansion *expansion;
        const char *at, *end;
};

static bool consume(struct expander *expander, const char *text)
{
        size_t size = strlen(text);

        if ((size_t)(expander->end - expander->at) < size || memcmp(expander->at, text, size) != 0)
                return false;
        expander->at += size;
        return true;
}

/* Empty if no reference starts here. */
static struct bytes take_reference_name(struct expander *expander)
{
        const char *start = expander->at;
        struct bytes name = { "", 0 };

        if (consume(expander, "${"))
                name = (struct bytes){ expander->at,
                                       imported_name_size((struct bytes){
                                               expander->at, (size_t)(expander->end - expander->at) }) };
        expander->at = name.size ? name.data + name.size : start;
        return name;
}

static int insert(struct expansion *expansion, const char *found, struct buffer *value, cloche_error *error)
{
        size_t size = strlen(found);

        if (size > expansion->room)
                return fail(error, "with its references expanded, the file is above the limit of 16 MiB");
        expansion->room -= size;
        buffer_append(value, found, size);
        return 0;
}

/* In both, `value` is NULL inside a default that is not needed. */
static int expand_text(struct expander *expander, int depth, struct buffer *value, cloche_error *error);

static int expand_reference(struct expander *expander, struct bytes name, int depth, struct buffer *value,
                            cloche_error *error)
{
        struct expansion *expansion = expander->expansion;
        scoped_buffer struct buffer terminated = { 0 };

        buffer_append(&terminated, name.data, name.size);
        TRY(buffer_check(&terminated, error));

        const char *found = value ? expansion->find(expansion->context, terminated.data) : "";
        if (consume(expander, ":-")) {
                bool needs_default = !found || !*found;

                TRY(expand_text(expander, depth + 1, needs_default ? value : NULL, error));
                found = needs_default ? "" : found;
        }
        if (!consume(expander, "}"))
                return fail(error, "a reference must be ${NAME} or ${NAME:-default}; " TO_KEEP_IT);
        if (!found)
                return fail(error,
                            "a ${NAME} here names no earlier entry, and the caller's variables are not "
                            "used; set it above, give it a default as in ${NAME:-default}, or " TO_KEEP_IT);
        return value ? insert(expansion, found, value, error) : 0;
}

static int expand_text(struct expander *expander, int depth, struct buffer *value, cloche_error *error)
{
        if (depth > DEPTH_LIMIT)
                return fail(error, "defaults are nested deeper than the limit of %d", DEPTH_LIMIT);
        while (expander->at < expander->end && !(depth && *expander->at == '}')) {
                struct bytes name = take_reference_name(expander);

                if (name.size) {
                        TRY(expand_reference(expander, name, depth, value, error));
                        continue;
                }
                if (value)
                        buffer_append(value, *expander->at == ESCAPED_DOLLAR ? "$" : expander->at, 1);
                expander->at++;
        }
        return 0;
}

int expand(struct expansion *expansion, struct bytes text, struct buffer *value, cloche_error *error)
{
        TRY(expand_text(&(struct expander){ expansion, text.data, text.data + text.size }, 0, value, error));
        return buffer_check(value, error);
}
