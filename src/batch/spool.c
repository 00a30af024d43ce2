/* Takes the copy of the jobs' file. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/path.h"
#include "batch/state.h"
#include "batch/suite/attempts.h"
#include "spec/launch_file.h"

/* The copy of the jobs' file is held in memory. */
#define SPOOL_LIMIT (256 * MIB)

static int check_spool_size(const char *source, size_t size, cloche_error *error)
{
        return size > SPOOL_LIMIT
                       ? fail(error, "%s is above the limit of %zu MiB; split it into several batches",
                              source, SPOOL_LIMIT / MIB)
                       : 0;
}

static int begin_spool(cloche_batch *batch, const char *source, const char *folder, cloche_error *error)
{
        if (batch->source)
                return fail(error, "this batch has its jobs already");
        TRY(path_absolute(&batch->arena, NULL, folder ? folder : ".", &batch->common.folder, error));
        batch->common.file = (struct source){ 0 };
        close_fd(&batch->spool);
        if ((batch->spool = memfd_create("jobs", MFD_CLOEXEC)) < 0)
                return fail_errno(error, "cannot keep a copy of %s", source);
        return 0;
}

static int end_spool(cloche_batch *batch, const char *source, cloche_error *error)
{
        batch->source = arena_string(&batch->arena, source);
        return arena_check(&batch->arena, 0, error);
}

int cloche_batch_parse(cloche_batch *batch, const char *lines, size_t size, const char *folder,
                       cloche_error *error)
{
        TRY(check_spool_size("jobs", size, error));
        TRY(begin_spool(batch, "jobs", folder, error));
        if (write_all(batch->spool, lines, size) < 0)
                return fail_errno(error, "cannot keep a copy of the jobs");
        return end_spool(batch, "jobs", error);
}

/* The limits apply as the input comes, since it may be endless. */
static int fill_spool(int spool, int fd, const char *source, cloche_error *error)
{
        scoped_lines struct lines lines = {
                .fd = fd, .is_stream = true, .name = source, .limit = SPEC_SIZE_LIMIT
        };
        struct bytes some;
        int more;

        while ((more = lines_next_run(&lines, &some, error)) > 0) {
                TRY(check_spool_size(source, lines.offset, error));
                if (write_all(spool, some.data, some.size) < 0)
                        return fail_errno(error, "cannot keep a copy of %s", source);
        }
        return more;
}

int cloche_batch_load(cloche_batch *batch, const char *path, cloche_error *error)
{
        const bool piped = same(path, "-");
        const char *source = piped ? "standard input" : path;
        scoped_fd int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);

        if (fd < 0)
                return fail_errno(error, "cannot read %s", source);
        TRY(begin_spool(batch, source, launch_file_folder(&batch->arena, path), error));
        TRY(source_note(&batch->arena, piped ? "/dev/stdin" : path, fd, &batch->common.file, error));
        TRY(fill_spool(batch->spool, fd, source, error));
        return end_spool(batch, source, error);
}

int cloche_batch_load_suite(cloche_batch *batch, const char *path, cloche_error *error)
{
        const bool piped = same(path, "-");
        const char *source = piped ? "standard input" : path;
        scoped_buffer struct buffer text = { 0 };

        TRY(begin_spool(batch, source, launch_file_folder(&batch->arena, path), error));
        TRY(source_read(&batch->arena, piped ? "/dev/stdin" : path, SPEC_SIZE_LIMIT, &text,
                        &batch->common.file, error));
        TRY(suite_parse(&batch->suite, buffer_bytes(&text), source, &batch->arena, &batch->common, error));
        batch->common.kind = &attempt_jobs;
        return end_spool(batch, source, error);
}
