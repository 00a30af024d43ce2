#include "report/read.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/path.h"
#include "report/skim.h"
#include "session/session.h"

#define LARGEST_RESULT (64 * MIB)

enum {
        MOST_METRICS = 1000,
        LONGEST_TEXT = 200, /* of a metric's value */
};

/* One result on its way into a report. */
struct run {
        struct results *results;
        struct arena arena;
        const json_t *result;
        const json_t *record; /* of the program that is measured; NULL if that was never launched */
        uint32_t row;
};

static void run_release(struct run *run)
{
        run->results->arena.exhausted |= run->arena.exhausted;
        arena_release(&run->arena);
}

static json_t *member(const json_t *object, const char *key, const char *inner_key)
{
        return json_object_get(json_object_get(object, key), inner_key);
}

static const char *text_at(const json_t *object, const char *key)
{
        return json_string_value(json_object_get(object, key));
}

static const char *as_text(struct run *run, const json_t *value)
{
        scoped_buffer struct buffer text = { 0 };

        if (json_is_string(value))
                return json_string_value(value);
        run->arena.exhausted |= json_write_shortest(value, JSON_SORT_KEYS, &text, NULL) < 0;
        return arena_copy(&run->arena, buffer_bytes(&text));
}

/* A dataset's name, or the start of its hash, and the parameters. */
static const char *label_case(struct run *run, const char *dataset, const char *data_hash)
{
        const json_t *parameters = json_object_get(run->result, "parameters");

        dataset = dataset ?: arena_format(&run->arena, "data %.8s", data_hash);
        return json_object_size(parameters)
                       ? arena_format(&run->arena, "%s %s", dataset, as_text(run, parameters))
                       : dataset;
}

static struct origin origin_of_attempt(struct run *run, const char *name)
{
        const json_t *place = json_object_get(run->result, "suite");
        const char *data_hash = json_string_value(member(run->result, "dataset", "data_sha256")) ?: "",
                   *implementation = text_at(place, "implementation");
        const char *identity = place ? text_at(run->result, "implementation_identity") ?: "" : text_at(run->record, "identity") ?: name;

        /* A suite keeps one version of such files in its folder, but nothing shows that two folders had the
         * same. */
        if (json_is_true(json_object_get(run->result, "has_other_files")))
                identity = arena_format(&run->arena, "%s %u", identity, run->results->folders);
        return (struct origin){ .case_label = label_case(run, text_at(place, "dataset"), data_hash),
                                .data_hash = data_hash,
                                .name = implementation ?: name,
                                .identity = identity,
                                .given_name = implementation };
}

static struct origin origin_of_job(struct run *run, const char *name)
{
        const json_t *metadata = json_object_get(run->result, "metadata");
        const json_t *dataset = json_object_get(metadata, "dataset"),
                     *implementation = json_object_get(metadata, "implementation");

        return (struct origin){ .case_label = dataset ? as_text(run, dataset) : "",
                                .data_hash = "",
                                .name = implementation ? as_text(run, implementation) : name,
                                .identity = implementation ? "" : text_at(run->record, "identity") ?: name,
                                .given_name = implementation };
}

static const char *verdict_of(const struct run *run)
{
        const json_t *outcome = json_object_get(run->record, "outcome");
        const char *given = text_at(run->result, "verdict"), *status = text_at(run->result, "status"),
                   *reason = text_at(outcome, "reason") ?: "failed";

        if (given)
                return given;
        if (same(reason, "timeout") || same(reason, "limit"))
                return reason;
        if (status)
                return status;
        if (!same(reason, "exited"))
                return reason;
        return json_integer_value(json_object_get(outcome, "exit_code")) || json_object_get(outcome, "error")
                       ? "failed"
                       : "succeeded";
}

static void add_number(struct run *run, uint32_t measure, const json_t *number)
{
        if (json_is_number(number))
                results_add(run->results, run->row, measure, json_number_value(number));
}

/* A plain program has no phases: its `execute` is its whole run. Release 0.1, which wrote no version, did not
 * record which kind of worker it ran. */
static bool has_phases(const json_t *record)
{
        return text_at(record, "cloche_version") && !member(record, "launch", "protocol");
}

static void add_usage(struct run *run)
{
        const json_t *usage = json_object_get(run->record, "usage"),
                     *peak = json_object_get(usage, "peak_memory_bytes");

        if (!usage)
                return;
        add_number(run, MEASURE_TIME, json_object_get(usage, "wall_ns"));
        if (has_phases(run->record))
                add_number(run, MEASURE_EXECUTE, member(run->result, "phase_times_ns", "execute"));
        results_add(run->results, run->row, MEASURE_PROCESSOR,
                    json_number_value(json_object_get(usage, "user_ns")) +
                            json_number_value(json_object_get(usage, "system_ns")));
        if (json_is_number(peak))
                add_number(run, MEASURE_MEMORY, peak);
        else
                add_number(run, MEASURE_LARGEST_PROCESS, json_object_get(usage, "max_rss_bytes"));
}

static const char *shortened(struct run *run, const char *text)
{
        size_t size = LONGEST_TEXT;

        if (strnlen(text, size + 1) <= size)
                return text;
        while ((text[size] & 0xc0) == 0x80)
                size--;
        return arena_format(&run->arena, "%.*s...", (int)size, text);
}

/* The members of an object are metrics too, under names such as "recall.top10". */
static void add_metrics(struct run *run, const char *prefix, json_t *metrics)
{
        struct results *results = run->results;
        const char *key;
        json_t *value;

        json_object_foreach (metrics, key, value) {
                const char *name = shortened(run, arena_format(&run->arena, "%s%s", prefix, key));

                if (json_is_object(value))
                        add_metrics(run, arena_format(&run->arena, "%s.", name), value);
                else if (json_is_number(value))
                        add_number(run, results_metric(results, name, UNIT_NONE), value);
                else
                        results_add_text(results, run->row, results_metric(results, name, UNIT_TEXT),
                                         shortened(run, as_text(run, value)));
        }
}

static void add_circumstances(struct run *run)
{
        const json_t *host = json_object_get(run->record, "host");
        const char *evaluator = json_string_value(member(run->result, "evaluator", "identity"));

        if (host)
                results_add_text(run->results, run->row, MEASURE_HOST,
                                 arena_format(&run->arena, "%s, %s", text_at(host, "processor") ?: "?",
                                              text_at(host, "kernel") ?: "?"));
        if (evaluator)
                results_add_text(run->results, run->row, MEASURE_EVALUATOR, evaluator);
}

static int add_result(struct results *results, struct bytes text, const json_t *result, const char *folder,
                      const char *name, cloche_error *error)
{
        const bool is_attempt = text_at(result, "status");
        scoped(run_release) struct run run = { results, .result = result,
                                               .record = is_attempt
                                                                 ? json_object_get(result, "implementation")
                                                                 : result };

        if (json_integer_value(json_object_get(result, "version")) != 1 || !name ||
            !(is_attempt || json_object_get(result, "outcome")))
                return fail(error, "this is not a result of version 1");
        if (json_is_true(member(result, "suite", "warmup")))
                return 0;
        /* Two runs never agree in every figure, so an equal text is a copy. */
        if (json_object_get(run.record, "usage") && results_is_copy(results, text))
                return 0;

        struct origin origin = (is_attempt ? origin_of_attempt : origin_of_job)(&run, name);
        const char *verdict = verdict_of(&run);

        origin.folder = folder;
        run.row = results_add_run(results, &origin);
        results_add_text(results, run.row, MEASURE_VERDICT, verdict);
        /* A run that crashed or answered wrongly must not win by being quick. */
        if (same(verdict, "succeeded") || same(verdict, "accepted")) {
                add_usage(&run);
                add_metrics(&run, "", json_object_get(result, "metrics"));
                add_circumstances(&run);
        }
        if (results->measures.count > FIRST_METRIC + MOST_METRICS)
                return fail(error, "the results have more than the limit of 1,000 different metrics");
        return arena_check(&results->arena, 0, error);
}

static int read_lines(struct results *results, const char *folder, struct lines *lines, cloche_error *error)
{
        struct bytes line;
        int more;

        while ((more = lines_next(lines, &line, error)) > 0) {
                scoped_json json_t *result = NULL;

                if (!bytes_trim(line).size)
                        continue;
                if (parse_result(line, "JSON", &result, error) == 0 &&
                    add_result(results, line, result, folder, text_at(result, "name"), error) == 0)
                        continue;
                /* A batch that still runs, or was killed, may have written half of its last line. */
                if (result || lines->number == 1 || line.data[line.size - 1] == '\n' || error->number)
                        return fail_within(error, "%s:%zu", lines->name, lines->number);
                results->unfinished_lines++;
        }
        return more;
}

static int read_attempt(struct results *results, const char *folder, const char *path, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        scoped_json json_t *result = NULL;
        const char *name = path_name(path_canonical(&results->arena, folder) ?: folder);

        if (read_file(path, LARGEST_RESULT, &text, error) < 0)
                return error->number == ENOENT
                               ? fail(error,
                                      "%s has neither " CLOCHE_RESULTS_NAME " nor attempt.json; name the "
                                      "--out folder of a suite, a batch or an attempt",
                                      folder)
                               : -1;
        TRY(json_parse(buffer_bytes(&text), path, 0, &result, error));
        return add_result(results, buffer_bytes(&text), result, folder, name, error) < 0
                       ? fail_within(error, "%s", path)
                       : 0;
}

int results_read(struct results *results, const char *folder, cloche_error *error)
{
        const char *path = path_join(&results->arena, folder, CLOCHE_RESULTS_NAME);
        scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);

        results->folders++;
        if (file < 0 && errno == ENOENT && access(folder, F_OK) == 0)
                return read_attempt(results, folder, path_join(&results->arena, folder, "attempt.json"),
                                    error);
        if (file < 0)
                return fail_errno(error, "cannot read the results in %s", folder);

        scoped_lines struct lines lines = { .fd = file, .name = path, .limit = LARGEST_RESULT };
        return read_lines(results, folder, &lines, error);
}
