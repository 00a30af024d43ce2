/* A line of results.jsonl: a job's record, and where its logs are. */
#include "batch/job.h"

#include <ctype.h>
#include <stdio.h>

enum {
        /* With a hash and a suffix, within the 255 bytes that a file's name may have. */
        STEM_LIMIT = 200,
        HASH_DIGITS = 16,
};

static bool is_harmless(char byte, bool first)
{
        return isascii(byte) && (isalnum(byte) || byte == '_' || (!first && strchr("-.+=,@", byte)));
}

const char *log_name(struct arena *arena, const char *job_name, cloche_stream stream)
{
        const char *suffix = stream == CLOCHE_STDOUT ? "out" : "err", *at = job_name;
        char stem[STEM_LIMIT + sizeof "%00"];
        int size = 0;

        for (; *at && size < STEM_LIMIT; at++)
                if (is_harmless(*at, at == job_name))
                        stem[size++] = *at;
                else
                        size += snprintf(stem + size, sizeof "%00", "%%%02X", (unsigned char)*at);
        if (!*at)
                return arena_format(arena, "%.*s.%s", size, stem, suffix);
        struct digest digest = digest_bytes(bytes_of(job_name));
        return arena_format(arena, "%.*s~%.*s.%s", size, stem, HASH_DIGITS, digest.hex, suffix);
}

json_t *result_new(const struct batch_job *job, json_t *record)
{
        struct arena *arena = &job->spec->arena;
        scoped_json json_t *result =
                json_pack("{sssIs{ss+ss+}}", "name", job->name, "line", (json_int_t)job->line, "logs",
                          "stdout", LOGS_NAME "/", log_name(arena, job->name, CLOCHE_STDOUT), "stderr",
                          LOGS_NAME "/", log_name(arena, job->name, CLOCHE_STDERR));

        if (arena->exhausted || json_object_update(result, record) < 0 ||
            json_object_set_new(result, "cloche_version", json_string(cloche_version())) < 0)
                return NULL;
        return take(result);
}

json_t *result_of_loss(const struct batch_job *job, const struct common *common, const char *reason,
                       const cloche_error *cause)
{
        scoped_buffer struct buffer redacted = { 0 };
        char text[sizeof cause->message];

        if (!job->name || redact_text(common->launch.matcher, bytes_of(cause->message), &redacted, NULL) < 0)
                return NULL;
        text_printable(buffer_bytes(&redacted), text, sizeof text);

        scoped_json json_t *record = json_pack("{sis{sssnsnss}}", "version", 1, "outcome", "reason", reason,
                                               "exit_code", "signal", "error", text);
        return result_new(job, record);
}

int result_write(const json_t *result, struct buffer *line, cloche_error *error)
{
        TRY(json_write(result, JSON_COMPACT, line, error));
        buffer_append(line, "\n", 1);
        return buffer_check(line, error);
}

bool result_succeeded(const json_t *result)
{
        const json_t *outcome = json_object_get(result, "outcome"),
                     *code = json_object_get(outcome, "exit_code");

        /* With an error, such as a log that was cut by a full disk, its exit code is not the whole story. */
        return same(json_string_value(json_object_get(outcome, "reason")) ?: "", "exited") &&
               json_is_integer(code) && json_integer_value(code) == 0 && !json_object_get(outcome, "error");
}

const char *result_failure(struct arena *arena, const json_t *result)
{
        const char *reason = "", *cause = NULL, *limit = "";
        json_t *code = NULL, *signal = NULL;

        json_unpack(json_object_get(result, "outcome"), "{sss?os?os?ss?s}", "reason", &reason, "exit_code",
                    &code, "signal", &signal, "error", &cause, "limit", &limit);
        if (cause)
                return cause;
        if (same(reason, "exited"))
                return arena_format(arena, "exit status %lld", json_integer_value(code));
        if (same(reason, "signaled"))
                return arena_format(arena, "ended by signal %lld", json_integer_value(signal));
        if (same(reason, "limit"))
                return arena_format(arena, "ended at its %s limit", limit);
        return same(reason, "timeout") ? "timed out" : reason;
}
