#include "batch/resume.h"

#include "batch/outputs.h"
#include "batch/tickets.h"
#include "plan/identity.h"

struct resumption {
        cloche_batch *batch;
        struct output_history history;
};

/* A file that the first argument names enters the identity as a script. If the batch created it, it is an
 * output, which the fingerprint covers. Returns 1 for the same launch. */
static int is_same_launch(struct output_history *history, const json_t *result, const json_t *description,
                          cloche_error *error)
{
        const json_t *identity =
                json_object_get(result, "submitted_identity") ?: json_object_get(result, "identity");
        json_t *then = json_object_get(result, "launch"), *now = json_object_get(description, "launch");

        if (json_equal(identity, json_object_get(description, "identity")))
                return 1;

        int is_output = json_is_string(json_object_get(then, "script_sha256"))
                                ? outputs_include_script(history, result, error)
                                : 1;
        if (is_output <= 0)
                return is_output;
        json_object_del(then, "script_sha256");
        json_object_del(now, "script_sha256");
        return json_equal(then, now);
}

/* Returns 1 if the job would run just as it did. */
static int is_unchanged(struct resumption *resumption, const struct ticket *ticket, const json_t *result,
                        uint64_t offset, cloche_error *error)
{
        const cloche_batch *batch = resumption->batch;
        scoped_job struct job job = NO_JOB;
        scoped_json json_t *current = NULL, *fingerprint = NULL;

        TRY(ticket_load(batch, ticket, &job, error));
        if (batch->common.kind->identify(&job, &batch->common, &current, error) < 0)
                return fail_at_job(batch, &job, error);

        /* Only the results of release 0.1 lack this field. */
        if (!json_object_get(result, "cloche_version")) {
                json_decref(take(current));
                TRY(plan_describe_as_first_release(&job.plan, batch->common.secrets,
                                                   batch->common.launch.digests, &current, error));
        }

        int same_launch = is_same_launch(&resumption->history, result, current, error);
        if (same_launch <= 0)
                return same_launch;
        TRY(job_look_at_files(&job, &batch->common, error));
        if (!(fingerprint = fingerprint_value(&job.fingerprint, true, &batch->common)))
                return fail_memory(error);
        if (json_equal(fingerprint, json_object_get(result, "fingerprint")))
                return 1;
        return outputs_still_hold(&resumption->history, result, offset, &job.fingerprint, &batch->common,
                                  error);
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
        /* The result of a job that is left out this time stays. */
        if (!ticket)
                return 1;

        int unchanged = is_unchanged(resumption, ticket, result, offset, error);
        /* Hashing that was cut short proves no change. */
        if (batch->cancel_wanted)
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
        if (unchanged > 0) {
                ticket->state = JOB_DONE;
                batch->resumed += succeeded;
                batch->rejected += !succeeded;
        }
        return unchanged;
}

int resume_batch(cloche_batch *batch, cloche_error *error)
{
        struct resumption resumption = { batch, { .results = batch->ledger.results } };
        int result = ledger_sift(&batch->ledger, &batch->common.directory, judge, &resumption, error);

        output_history_release(&resumption.history);
        return result;
}
