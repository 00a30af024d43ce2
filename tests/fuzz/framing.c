/* Any line is refused with one fixed message, or comes out as an answer of the same shape without the
 * secrets. Any request that is accepted becomes one line of JSON. */
#include "session/framing.h"

#include "secret/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define WORD "sesame"
#define DIGITS "314159"

static void require(bool condition)
{
        if (!condition)
                abort();
}

static json_t *parse(struct bytes text)
{
        json_t *value = NULL;

        require(json_parse(text, "line", JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &value, NULL) == 0);
        return value;
}

static void require_clean(const char *text, size_t size)
{
        require(!memmem(text, size, WORD, strlen(WORD)) && !memmem(text, size, DIGITS, strlen(DIGITS)));
}

static void require_filtered(json_t *before, json_t *after)
{
        require(json_object_size(before) == json_object_size(after));
        require(json_array_size(before) == json_array_size(after));
        if (json_is_string(after))
                require_clean(json_string_value(after), json_string_length(after));
        if (!json_is_object(after) && !json_is_array(after) && !json_equal(before, after))
                require(memmem(json_string_value(after), json_string_length(after), REDACTED,
                               strlen(REDACTED)));
        for (size_t i = 0; i < json_array_size(after); i++)
                require_filtered(json_array_get(before, i), json_array_get(after, i));
        for (void *a = json_object_iter(before), *b = json_object_iter(after); a;
             a = json_object_iter_next(before, a), b = json_object_iter_next(after, b)) {
                require_clean(json_object_iter_key(b), json_object_iter_key_len(b));
                require_filtered(json_object_iter_value(a), json_object_iter_value(b));
        }
}

static void try_answer(const struct filter *filter, struct bytes line)
{
        scoped_buffer struct buffer answer = { 0 };
        cloche_error error, fixed;
        bool ok;

        if (answer_accept(filter, false, line, "1", &ok, &answer, &error) < 0) {
                fail_framing(filter, "", &fixed);
                require(same(error.message, fixed.message));
                return;
        }
        scoped_json json_t *before = parse(line), *after = parse(buffer_bytes(&answer));
        require_clean(answer.data, answer.size);
        require_filtered(before, after);
        require(same(json_string_value(json_object_get(after, "id")), "1"));
        require(json_object_get(after, "ok") == json_boolean(ok));
}

static void try_request(struct bytes request)
{
        scoped_buffer struct buffer line = { 0 };

        if (request_check(request, NULL) < 0 || request_frame(request, "1", &line, NULL) < 0)
                return;
        scoped_json json_t *before = parse(request), *after = parse(buffer_bytes(&line));
        require(strpbrk(line.data, "\r\n") == line.data + line.size - 1);
        require(json_object_del(after, "id") == 0 && json_equal(before, after));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        static const char *const values[][2] = {
                { "A", WORD }, { "B", DIGITS }, { "C", "ok" }, { "D", "1" }
        };
        static struct filter filter;

        if (!filter.all) {
                scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = cloche_secrets_new();

                for (size_t i = 0; i < COUNT(values); i++)
                        cloche_secrets_bind(secrets, values[i][0], values[i][1], strlen(values[i][1]), NULL);
                require(filter_start(&filter, secrets, &(guess_list){ 0 }, NULL, NULL) == 0);
        }
        try_answer(&filter, (struct bytes){ (const char *)data, size });
        try_request((struct bytes){ (const char *)data, size });
        return 0;
}
