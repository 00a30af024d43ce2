#include "batch/verdict.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/path.h"
#include "base/scoped.h"
#include "spec/apply.h"

enum {
        MANY_ANSWERS = 16,
};

static int parse_output(struct expectation *expectation, const json_t *value, cloche_spec *spec,
                        const char *folder, cloche_error *error)
{
        const char *path;

        if (!json_string_length(value))
                return fail(error, "expect: stdout: expected the path of a file");
        TRY(assignment_path(&(struct assignment){ .spec = spec, .folder = folder }, json_string_value(value),
                            &path, error));
        expectation->output = arena_string(&spec->arena, path);
        /* So that no link of a worker's leads to another answer. */
        list_add(&spec->arena, &spec->sources, (struct source){ .spelled = expectation->output });
        return 0;
}

int expectation_parse(struct expectation *expectation, json_t *value, cloche_spec *spec, const char *folder,
                      cloche_error *error)
{
        const json_t *status = json_object_get(value, "status"), *output = json_object_get(value, "stdout");
        const double number = json_number_value(status);

        if (!json_is_object(value) || json_object_size(value) != (size_t) !!status + !!output)
                return fail(error, "expect: expected an object with \"status\", \"stdout\" or both, as in "
                                   "{\"status\": 0, \"stdout\": \"answer.txt\"}");
        if (status && (!json_is_number(status) || number < 0 || number > UINT8_MAX || number != (int)number))
                return fail(error, "expect: status: expected a whole number from 0 to 255");
        *expectation = (struct expectation){ .is_given = true, .status = (int)number };
        return output ? parse_output(expectation, output, spec, folder, error) : 0;
}

static void close_stream(FILE **stream)
{
        if (*stream)
                fclose(*stream);
}

/* From the start of `fd`, which it takes over. */
static FILE *stream_of(int fd)
{
        FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

        if (!stream)
                close_fd(&fd);
        return stream;
}

static bool skip_bom(FILE *stream)
{
        char start[3];
        const size_t size = fread(start, 1, sizeof start, stream);

        if (without_bom((struct bytes){ start, size }).size < size)
                return true;
        rewind(stream);
        return false;
}

/* Byte for byte, but an editor may have added a byte order mark and carriage returns to the expected file. */
static bool is_same_text(FILE *expected, FILE *written)
{
        if (skip_bom(expected))
                skip_bom(written);
        for (;;) {
                int wanted = getc_unlocked(expected), got = getc_unlocked(written);

                if (wanted == '\r' && got == '\n')
                        wanted = getc_unlocked(expected);
                if (wanted != got || wanted == EOF)
                        return wanted == got;
        }
}

static int judge_output(const char *path, int log, const char **verdict, cloche_error *error)
{
        scoped(close_stream) FILE *expected = stream_of(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
        scoped(close_stream) FILE *written = expected ? stream_of(fcntl(log, F_DUPFD_CLOEXEC, 0)) : NULL;

        if (written && lseek(log, 0, SEEK_SET) == 0) {
                *verdict = is_same_text(expected, written) ? ACCEPTED : "wrong_output";
                if (!ferror(expected) && !ferror(written))
                        return 0;
        }
        *verdict = NULL;
        return fail_errno(error, "cannot compare the output with %s", path);
}

int expectation_judge(const struct expectation *expectation, const json_t *record, int log,
                      const char **verdict, cloche_error *error)
{
        const json_t *outcome = json_object_get(record, "outcome");
        const char *reason = json_string_value(json_object_get(outcome, "reason"));

        *verdict = NULL;
        if (!expectation->is_given || same(reason, "cancelled") || same(reason, "launch_failed") ||
            json_object_get(outcome, "error"))
                return 0;
        if (!same(reason, "exited"))
                *verdict = reason;
        else if (json_integer_value(json_object_get(outcome, "exit_code")) != expectation->status)
                *verdict = "wrong_status";
        else if (!expectation->output)
                *verdict = ACCEPTED;
        /* What log_limit has cut off cannot be compared. */
        else if (json_is_true(json_object_get(json_object_get(record, "stdout"), "truncated")))
                *verdict = "limit";
        else
                return judge_output(expectation->output, log, verdict, error);
        return 0;
}

static bool holds_only_answers(struct arena *arena, const char *folder, const string_list *answers)
{
        scoped_dir DIR *listing = opendir(folder);
        size_t count = 0;

        for (struct dirent *entry; listing && (entry = readdir(listing));) {
                if (same(entry->d_name, ".") || same(entry->d_name, ".."))
                        continue;
                if (!sorted_has(answers, path_join(arena, folder, entry->d_name)))
                        return false;
                count++;
        }
        return count >= MANY_ANSWERS;
}

void answers_settle(struct arena *arena, string_list *answers)
{
        string_list parents = { 0 }, folders = { 0 }, settled = { 0 };

        list_sort_unique(answers);
        list_each (path, answers)
                list_add(arena, &parents, path_parent(arena, *path));
        list_sort_unique(&parents);
        list_each (parent, &parents)
                if (holds_only_answers(arena, *parent, answers))
                        list_add(arena, &folders, *parent);
        list_each (path, answers) {
                const char *parent = path_parent(arena, *path);

                list_add(arena, &settled, sorted_has(&folders, parent) ? parent : *path);
        }
        list_sort_unique(&settled);
        *answers = settled;
}
