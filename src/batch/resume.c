#include "batch/resume.h"

#include <stdio.h>

#include "base/lines.h"
#include "batch/appends.h"
#include "batch/tickets.h"
#include "plan/identity.h"

struct resumption {
        cloche_batch *batch;
        struct output_history history;
        struct appends appends;
        bool knows_appends;
};

static bool is_of_first_release(const json_t *result)
{
        return !json_object_get(result, "cloche_version");
}

static bool has_identity(const json_t *result, const json_t *description)
{
        const json_t *identity =
                json_object_get(result, "submitted_identity") ?: json_object_get(result, "identity");

        return json_equal(identity, json_object_get(description, "identity"));
}

/* Takes the script's hash out of both. */
static bool differs_only_by_script(const json_t *result, const json_t *description)
{
        json_t *then = json_object_get(result, "launch"), *now = json_object_get(description, "launch");

        json_object_del(then, "script_sha256");
        json_object_del(now, "script_sha256");
        return json_equal(then, now);
}

/* As the release that wrote the result would describe it now. */
static int describe_job(const cloche_batch *batch, const struct ticket *ticket, const json_t *result,
                        struct job *job, json_t **description, cloche_error *error)
{
        TRY(ticket_load(batch, ticket, job, error));
        if (batch->common.kind->identify(job, &batch->common, description, error) < 0)
                return fail_at_job(batch, job, error);
        if (!is_of_first_release(result))
                return 0;
        json_decref(take(*description));
        return plan_describe_as_first_release(&job->plan, batch->common.secrets, batch->common.launch.digests,
                                              description, error);
}

static int note_append(struct resumption *resumption, struct bytes line, uint64_t offset, cloche_error *error)
{
        const cloche_batch *batch = resumption->batch;
        scoped_json json_t *result = NULL;
        scoped_job struct job job = NO_JOB;

        if (json_parse(line, CLOCHE_RESULTS_NAME, 0, &result, error) < 0)
                return error->number == ENOMEM ? -1 : 0;

        const char *name = json_string_value(json_object_get(result, "name"));
        const struct ticket *ticket = name ? ticket_find(batch, name) : NULL;
        if (!ticket || !is_of_first_release(result) ||
            !json_is_string(json_object_get(result, "fingerprint")))
                return 0;
        /* A job that can no longer be planned is reported when its turn comes. */
        if (ticket_load(batch, ticket, &job, error) < 0 || job_look_at_files(&job, &batch->common, error) < 0)
                return error->number == ENOMEM || batch->cancel_wanted ? -1 : 0;
        return appends_note(&resumption->appends, &job, result, offset, &batch->common, error);
}

/* Only later results tell whether a file is a shared output, so all are read when the first needs that. */
static int find_appends(struct resumption *resumption, cloche_error *error)
{
        scoped_lines struct lines lines = { .fd = resumption->history.results,
                                            .name = CLOCHE_RESULTS_NAME,
                                            .limit = SIZE_MAX };
        struct bytes line;
        int more;

        if (resumption->knows_appends)
                return 0;
        resumption->knows_appends = true;
        while ((more = lines_next(&lines, &line, error)) > 0)
                TRY(note_append(resumption, line, lines.offset - line.size, error));
        return more;
}

/* A file that the first argument names enters the identity as a script. If the batch created it, it is an
 * output, which the fingerprint covers. Returns 1 if it is no script. */
static int lacks_script(struct resumption *resumption, const json_t *result, cloche_error *error)
{
        if (!json_is_string(json_object_get(json_object_get(result, "launch"), "script_sha256")))
                return 1;
        TRY(find_appends(resumption, error));
        return outputs_include_script(&resumption->history, result, error);
}

/* Returns 1 if the job would run just as it did. */
static int is_unchanged(struct resumption *resumption, const struct ticket *ticket, const json_t *result,
                        uint64_t offset, cloche_error *error)
{
        const struct common *common = &resumption->batch->common;
        scoped_job struct job job = NO_JOB;
        scoped_json json_t *current = NULL, *fingerprint = NULL;

        TRY(describe_job(resumption->batch, ticket, result, &job, &current, error));
        const bool is_same = has_identity(result, current);
        const int keeps_script = is_same ? 1 : lacks_script(resumption, result, error);
        TRY(keeps_script);
        if (!is_same && !differs_only_by_script(result, current))
                return 0;

        TRY(job_look_at_files(&job, common, error));
        if (!(fingerprint = fingerprint_value(&job.fingerprint, true, common)))
                return fail_memory(error);
        if (keeps_script && json_equal(fingerprint, json_object_get(result, "fingerprint")))
                return 1;
        if (is_of_first_release(result)) {
                TRY(find_appends(resumption, error));
                return appends_explain(&resumption->appends, offset, !keeps_script, common, error);
        }
        return keeps_script ? outputs_still_hold(&resumption->history, result, offset, &job.fingerprint,
                                                 common, error)
                            : 0;
}

/* The same attempt in a suite's first round, or NULL. A name that is too long for this is not a suite's. */
static const struct ticket *first_round_of(const cloche_batch *batch, const char *name)
{
        const char *round = strrchr(name, '/');
        char first[1024];

        if (!batch->suite.document || !round)
                return NULL;
        snprintf(first, sizeof first, "%.*s/1", (int)(round - name), name);
        return ticket_find(batch, first);
}

static int judge(void *context, struct bytes line, uint64_t offset, cloche_error *error)
{
        struct resumption *resumption = context;
        cloche_batch *batch = resumption->batch;
        scoped_json json_t *result = NULL;

        /* A crash of the machine may leave any bytes. A line that is no result is retired. */
        if (json_parse(line, CLOCHE_RESULTS_NAME, 0, &result, error) < 0)
                return error->number == ENOMEM ? -1 : 0;

        const char *name = json_string_value(json_object_get(result, "name"));
        struct ticket *ticket = name ? ticket_find(batch, name) : NULL;
        const bool succeeded = record_succeeded(result);
        if (!name || !(succeeded || json_object_get(result, "verdict")) ||
            (ticket && ticket->state == JOB_DONE))
                return 0;

        /* The result of a job that is left out this time stays. But a round beyond --repeat goes if its
         * attempt has changed, so that a suite's folder never holds two versions. */
        const struct ticket *current = ticket ?: first_round_of(batch, name);
        if (!current)
                return 1;

        int unchanged = is_unchanged(resumption, current, result, offset, error);
        /* Hashing that was cut short proves no change. */
        if (batch->cancel_wanted)
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
        if (unchanged > 0 && ticket) {
                ticket->state = JOB_DONE;
                batch->resumed += succeeded;
                batch->rejected += !succeeded;
        }
        return unchanged;
}

int resume_batch(cloche_batch *batch, cloche_error *error)
{
        struct resumption resumption = { .batch = batch,
                                         .history = { .results = batch->ledger.results },
                                         .appends = { .history = &resumption.history } };
        int result = ledger_sift(&batch->ledger, &batch->common.directory, judge, &resumption, error);

        output_history_release(&resumption.history);
        appends_release(&resumption.appends);
        return result;
}
