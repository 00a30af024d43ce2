/* Decides which of an earlier run's results still hold. */
#include "batch/job.h"

#include "plan/identity.h"

/* A file that the first argument names enters the identity as a script. If there was none when the job began,
 * it is the job's output, which the fingerprint covers. */
static bool is_same_launch(const json_t *result, const json_t *description)
{
        const json_t *identity =
                json_object_get(result, "submitted_identity") ?: json_object_get(result, "identity");
        json_t *then = json_object_get(result, "launch"), *now = json_object_get(description, "launch");

        if (json_equal(identity, json_object_get(description, "identity")))
                return true;
        if (json_is_string(json_object_get(then, "script_sha256")))
                return false;
        json_object_del(then, "script_sha256");
        json_object_del(now, "script_sha256");
        return json_equal(then, now);
}

/* Returns 1 if the job would run just as it did. */
static int is_unchanged(cloche_batch *batch, const struct ticket *ticket, const json_t *result,
                        cloche_error *error)
{
        scoped_job struct batch_job job = NO_JOB;
        scoped_json json_t *current = NULL, *fingerprint = NULL;

        TRY(job_load(&job, batch, ticket, error));
        if (job_identify(&job, &batch->common, &current, error) < 0)
                return fail_within(error, "%s:%u", batch->source, ticket->line);
        /* Only the results of release 0.1 lack this field. */
        if (!json_object_get(result, "cloche_version")) {
                json_decref(take(current));
                TRY(plan_describe_as_first_release(&job.plan, batch->common.secrets,
                                                   batch->common.launch.digests, &current, error));
        }
        if (!is_same_launch(result, current))
                return 0;
        TRY(job_look_at_files(&job, &batch->common, error));
        if (!(fingerprint = fingerprint_value(&job.fingerprint, &batch->common)))
                return fail_memory(error);
        return json_equal(fingerprint, json_object_get(result, "fingerprint"));
}

static int judge(void *context, struct bytes line, cloche_error *error)
{
        cloche_batch *batch = context;
        scoped_json json_t *result = NULL;

        /* A crash of the machine may leave anything. What is no result proves no success. */
        if (json_parse(line, RESULTS_NAME, 0, &result, error) < 0)
                return error->number == ENOMEM ? -1 : 0;

        const char *name = json_string_value(json_object_get(result, "name"));
        struct ticket *ticket = name ? ticket_find(batch, name) : NULL;
        if (!name || !result_succeeded(result) || (ticket && ticket->state == JOB_DONE))
                return 0;
        /* The success of a job that is left out this time stays. */
        if (!ticket)
                return 1;

        int unchanged = is_unchanged(batch, ticket, result, error);
        if (unchanged > 0) {
                ticket->state = JOB_DONE;
                batch->progress.skipped++;
        }
        return unchanged;
}

int resume_batch(cloche_batch *batch, cloche_error *error)
{
        return ledger_sift(&batch->ledger, &batch->common.directory, judge, batch, error);
}
