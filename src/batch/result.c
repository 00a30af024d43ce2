#include "batch/result.h"

#include <ctype.h>
#include <stdio.h>

#include "base/limit.h"
#include "batch/ledger.h"
#include "batch/verdict.h"
#include "digest/digest.h"
#include "session/session.h"

enum {
        /* With a hash and a suffix, within the 255 bytes that a file's name may have. */
        STEM_LIMIT = 200,
        HASH_DIGITS = 16,
};

static bool is_harmless(char byte, bool first)
{
        return isascii(byte) && (isalnum(byte) || byte == '_' || (!first && strchr("-.+=,@", byte)));
}

const char *file_stem(struct arena *arena, const char *job_name)
{
        const char *at = job_name;
        char stem[STEM_LIMIT + sizeof "%00"];
        int size = 0;

        for (; *at && size < STEM_LIMIT; at++)
                if (is_harmless(*at, at == job_name))
                        stem[size++] = *at;
                else
                        size += snprintf(stem + size, sizeof "%00", "%%%02X", (unsigned char)*at);
        if (!*at)
                return arena_format(arena, "%.*s", size, stem);
        struct digest digest = digest_bytes(bytes_of(job_name));
        return arena_format(arena, "%.*s~%.*s", size, stem, HASH_DIGITS, digest.hex);
}

const char *log_name(struct arena *arena, const char *job_name, cloche_stream stream)
{
        return arena_format(arena, "%s.%s", file_stem(arena, job_name),
                            stream == CLOCHE_STDOUT ? "out" : "err");
}

static const char *verdict_of(const json_t *result)
{
        return json_string_value(json_object_get(result, "verdict"));
}

bool record_succeeded(const json_t *record)
{
        const json_t *outcome = json_object_get(record, "outcome"),
                     *code = json_object_get(outcome, "exit_code");

        if (verdict_of(record))
                return same(verdict_of(record), ACCEPTED);
        if (json_object_get(record, "status"))
                return json_is_null(json_object_get(record, "failure"));
        /* A record with an error, such as a log that a full disk has cut, is no success whatever its exit
         * code. */
        return same(json_string_value(json_object_get(outcome, "reason")) ?: "", "exited") &&
               json_is_integer(code) && json_integer_value(code) == 0 && !json_object_get(outcome, "error");
}

static void describe_failure(const json_t *record, struct buffer *text)
{
        const char *reason = "", *cause = NULL, *limit = "";
        json_t *code = NULL, *signal = NULL;

        json_unpack(json_object_get(record, "outcome"), "{sss?os?os?ss?s}", "reason", &reason, "exit_code",
                    &code, "signal", &signal, "error", &cause, "limit", &limit);
        cause = cause ?: json_string_value(json_object_get(json_object_get(record, "failure"), "message"));
        if (cause)
                buffer_format(text, "%s", cause);
        else if (same(reason, "exited"))
                buffer_format(text, "exit status %lld", json_integer_value(code));
        else if (same(reason, "signaled"))
                buffer_format(text, "ended by signal %lld", json_integer_value(signal));
        else if (same(reason, "limit"))
                buffer_format(text, "ended at its %s%s", limit, limit_noun(limit));
        else
                buffer_format(text, "%s", same(reason, "timeout") ? "timed out" : reason);
}

/* Appends the members of a JSON object's text, without its braces. */
static void append_members(struct buffer *line, struct bytes object)
{
        if (object.size <= strlen("{}"))
                return;
        buffer_append(line, line->size ? "," : "{", 1);
        buffer_append(line, object.data + 1, object.size - 2);
}

static int write_members(struct buffer *line, const json_t *object, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        /* The user's 0.1 is to stay 0.1. */
        TRY((json_object_get(object, "metadata") ? json_write_shortest : json_write)(object, JSON_COMPACT,
                                                                                     &text, error));
        append_members(line, buffer_bytes(&text));
        return 0;
}

int result_begin(struct result *result, const char *job_name, uint32_t line, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        // clang-format off
        result->heading = json_pack("{ss sI s{ss+ ss+}}",
                "name", job_name,
                "line", (json_int_t)line,
                "logs",
                        "stdout", LOGS_NAME "/", log_name(&arena, job_name, CLOCHE_STDOUT),
                        "stderr", LOGS_NAME "/", log_name(&arena, job_name, CLOCHE_STDERR));
        // clang-format on
        return arena_check(&arena, write_members(&result->line, result->heading, error), error);
}

int result_add_record(struct result *result, const json_t *record, const char *text, cloche_error *error)
{
        const struct bytes written = bytes_trim(bytes_of(text ? text : ""));

        /* The record's text is reused, since writing it costs as much as making it. That works only if it is
         * on one line, which a record for a file is not. */
        if (written.size && !memchr(written.data, '\n', written.size))
                append_members(&result->line, written);
        else
                TRY(write_members(&result->line, record, error));
        if (!record_succeeded(record))
                describe_failure(record, &result->failure);
        return buffer_check(&result->failure, error);
}

int result_judge(struct result *result, const char *verdict, cloche_error *error)
{
        const char *mistake = same(verdict, "wrong_output")   ? "wrong output"
                              : same(verdict, "wrong_status") ? "wrong exit status"
                                                              : NULL;

        snprintf(result->verdict, sizeof result->verdict, "%s", verdict);
        if (mistake || same(verdict, ACCEPTED))
                buffer_release(&result->failure);
        /* Any other limit has ended the worker, and the record's words for that stay. */
        if (same(verdict, "limit") && !result->failure.size)
                mistake = "its output is above its log limit";
        if (mistake)
                buffer_format(&result->failure, "%s", mistake);
        return buffer_check(&result->failure, error);
}

static int end_line(struct result *result, cloche_error *error)
{
        buffer_append(&result->line, "}\n", 2);
        return buffer_check(&result->line, error);
}

int result_end(struct result *result, const json_t *additions, cloche_error *error)
{
        TRY(write_members(&result->line, additions, error));
        return end_line(result, error);
}

int result_adopt(struct result *result, json_t *whole, cloche_error *error)
{
        result->heading = json_incref(whole);
        TRY(result_add_record(result, whole, NULL, error));
        if (verdict_of(whole))
                TRY(result_judge(result, verdict_of(whole), error));
        return end_line(result, error);
}

void result_release(struct result *result)
{
        json_decref(take(result->heading));
        buffer_release(&result->line);
        buffer_release(&result->failure);
        *result->verdict = '\0';
}
