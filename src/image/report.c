#include "image/report.h"

#include "base/clock.h"
#include "base/file.h"
#include "store/loader.h"

int report_send(json_t *report, cloche_error *error)
{
        scoped_json json_t *owned = report;
        scoped_buffer struct buffer line = { 0 };

        TRY(json_write(owned, JSON_COMPACT, &line, error));
        buffer_append(&line, "\n", 1);
        TRY(buffer_check(&line, error));
        return write_all(LOADER_REPORTS, line.data, line.size) < 0 ? fail_errno(error, "cannot report") : 0;
}

int report_progress(struct progress *progress, uint64_t done, cloche_error *error)
{
        if (progress->reported_at && clock_now() < progress->reported_at + 100 * MILLISECOND)
                return 0;
        progress->reported_at = clock_now();
        return report_send(json_pack("{sssIsI}", "step", progress->step, "done", (json_int_t)done, "total",
                                     (json_int_t)progress->total),
                           error);
}
