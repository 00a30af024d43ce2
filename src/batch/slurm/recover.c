#include "batch/slurm/recover.h"

#include <poll.h>

#include "base/path.h"
#include "batch/slurm/commands.h"
#include "batch/slurm/exchange.h"

enum {
        QUERY_PAUSE_MS = 250,
};

static int end_chunks(const char *name, int stop, cloche_error *error)
{
        const uint64_t deadline = clock_now() + ENDING_PATIENCE;

        TRY(cluster_cancel(name, stop, error));
        for (;; poll(NULL, 0, QUERY_PAUSE_MS)) {
                scoped(arena_release) struct arena arena = { 0 };
                chunk_statuses statuses = { 0 };
                enum phase phase = PHASE_ENDED;

                TRY(cluster_query(name, stop, &arena, &statuses, error));
                list_each (status, &statuses)
                        phase = status->phase > phase ? status->phase : phase;
                if (phase == PHASE_ENDED || clock_now() > deadline)
                        return phase == PHASE_LIVE
                                       ? fail_as(error, CLOCHE_ERROR_SYSTEM, "they still run after scancel")
                                       : 0;
        }
}

/* Resuming then sorts out a result that the submitter had written already. */
static int keep_result(void *context, uint64_t chunk, struct bytes line, cloche_error *error)
{
        const cloche_batch *batch = context;

        (void)chunk;
        return ledger_append(&batch->ledger, &batch->common.directory, line, error);
}

static int recover_run(cloche_batch *batch, const char *path, cloche_error *error)
{
        struct exchange exchange = { .path = path };

        TRY(exchange_open(&exchange, error));

        int result = end_chunks(path_name(path), batch->stops.cancel, error) < 0
                             ? fail_within(error, "cannot end the Slurm arrays of an earlier run, %s", path)
                             : exchange_collect(&exchange, ".result", keep_result, batch, error);
        if (result >= 0)
                exchange_remove(&exchange);
        close_fd(&exchange.fd);
        return result;
}

int recover_slurm_runs(cloche_batch *batch, cloche_error *error)
{
        const struct directory *directory = &batch->common.directory;
        const char *path = path_join(&batch->arena, directory->path, EXCHANGE_NAME);
        const char *prefix = exchange_run_prefix(&batch->arena, directory);

        TRY(arena_check(&batch->arena, 0, error));

        scoped_dir DIR *listing = opendir(path);
        if (!listing)
                return errno == ENOENT || errno == ENOTDIR ? 0 : fail_errno(error, "cannot read %s", path);
        for (struct dirent *entry; (entry = readdir(listing));)
                if (after(entry->d_name, prefix))
                        TRY(arena_check(
                                &batch->arena,
                                recover_run(batch, path_join(&batch->arena, path, entry->d_name), error),
                                error));
        return 0;
}
