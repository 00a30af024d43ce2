#include "batch/state.h"

static const char *log_of(const struct result *result, const char *stream)
{
        return json_string_value(json_object_get(json_object_get(result->heading, "logs"), stream)) ?: "";
}

int batch_report(cloche_batch *batch, struct ticket *ticket, const struct result *result, cloche_error *error)
{
        const cloche_job_result report = {
                .name = json_string_value(json_object_get(result->heading, "name")),
                .line = ticket->place.line,
                .failure = result->failure.data,
                .out_log = log_of(result, "stdout"),
                .err_log = log_of(result, "stderr"),
                .record = result->line.data,
                .verdict = *result->verdict ? result->verdict : NULL,
        };

        TRY(ledger_append(&batch->ledger, &batch->common.directory, buffer_bytes(&result->line), error));
        batch->progress.running -= ticket->state == JOB_STARTED;
        batch->progress.failed += report.failure != NULL;
        batch->progress.rejected += report.failure && report.verdict;
        batch->progress.succeeded += report.failure == NULL;
        ticket->state = JOB_DONE;
        if (batch->observer)
                batch->observer(batch->observer_context, &report);
        return 0;
}
