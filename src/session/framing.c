#include "session/framing.h"

static struct bytes bare(struct bytes line)
{
        return bytes_trim(without_bom(line));
}

static int parse_object(struct bytes text, const char *name, json_t **object, cloche_error *error)
{
        TRY(json_parse_any(text, name, object, error));
        return json_is_object(*object) ? 0 : fail(error, "%s is not a JSON object", name);
}

static bool is_text(const json_t *value, const char *text)
{
        return json_string_length(value) == strlen(text) && same(json_string_value(value), text);
}

int request_check(struct bytes request, cloche_error *error)
{
        scoped_json json_t *object = NULL;

        TRY(parse_object(request, "the request", &object, error));
        const json_t *method = json_object_get(object, "method");
        if (!json_string_length(method))
                return fail(error, "the request needs a \"method\", as a string");
        if (json_object_get(object, "id"))
                return fail(error, "the request has an \"id\"; leave it out, since Cloche counts them");
        if (is_text(method, "hello") || is_text(method, "shutdown"))
                return fail(error, "Cloche sends hello and shutdown itself; leave them out");
        return 0;
}

int request_frame(struct bytes request, const char *id, struct buffer *line, cloche_error *error)
{
        static const char before_id[] = "{\"id\":\"", after_id[] = "\",";

        request = bare(request);
        buffer_append(line, before_id, strlen(before_id));
        buffer_append(line, id, strlen(id));
        buffer_append(line, after_id, strlen(after_id));
        buffer_append(line, request.data + 1, request.size - 1);
        TRY(buffer_check(line, error));
        if (line->size > CLOCHE_LONGEST_LINE)
                return fail(error, "the request is above the limit of 1 MiB; pass large data in files");
        /* In valid JSON these can only be white space. */
        for (char *at = line->data; (at = strpbrk(at, "\r\n"));)
                *at = ' ';
        buffer_append(line, "\n", 1);
        return buffer_check(line, error);
}

int fail_framing(const struct filter *filter, const char *breach, cloche_error *error)
{
        if (!filter->all)
                return fail_as(error, CLOCHE_ERROR_PROTOCOL, "the worker broke the protocol: %s", breach);
        return fail_as(error, CLOCHE_ERROR_PROTOCOL,
                       "the worker broke the protocol, and secrets are bound, so how is withheld; it must "
                       "answer each request once, with its \"id\" and \"ok\" in one JSON object on one "
                       "line of at most 1 MiB");
}

/* NULL if it is in order. */
static const char *find_breach(const json_t *answer, const char *id)
{
        const json_t *ok = json_object_get(answer, "ok"), *problem = json_object_get(answer, "error");

        if (!is_text(json_object_get(answer, "id"), id))
                return "its answer does not have the request's \"id\", as a string";
        if (!json_is_boolean(ok))
                return "its answer needs \"ok\", as true or false";
        if (json_is_false(ok) && !(json_is_string(json_object_get(problem, "code")) &&
                                   json_is_string(json_object_get(problem, "message"))))
                return "its error answer needs an \"error\" with \"code\" and \"message\", as strings";
        return NULL;
}

int answer_accept(const struct filter *filter, bool raw, struct bytes line, const char *id, bool *ok,
                  struct buffer *answer, cloche_error *error)
{
        scoped_json json_t *object = NULL;
        cloche_error cause;

        if (parse_object(line, "its answer", &object, &cause) < 0)
                return cause.number == ENOMEM ? fail_memory(error)
                                              : fail_framing(filter, cause.message, error);
        /* This looks only at what the filter leaves alone, and quotes nothing. */
        const char *breach = find_breach(object, id);
        if (breach)
                return fail_framing(filter, breach, error);
        *ok = json_is_true(json_object_get(object, "ok"));
        return filter_answer(raw ? &NO_FILTER : filter, bare(line), object, answer, error);
}
