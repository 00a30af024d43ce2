#include "image/archive.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <zlib.h>

#include "base/file.h"
#include "base/process.h"
#include "digest/content.h"
#include "store/loader.h"

#define DAMAGED "it is damaged or no tar archive (%s); save or download it again"

enum {
        BLOCK_SIZE = 256 * 1024,
};

struct expansion {
        _Atomic uint64_t consumed;
        bool finished;
        struct digest digest;
        cloche_error error;
        char input[BLOCK_SIZE], output[BLOCK_SIZE];
};

struct gunzip {
        gzFile file;
        struct expansion *expansion;
};

DEFINE_SCOPED(struct archive *, archive_read_free)

/* libarchive does not verify gzip's checksums. zlib does, and passes anything else through. */
static la_ssize_t read_gunzipped(struct archive *archive, void *context, const void **data)
{
        const struct gunzip *gunzip = context;
        int size = gzread(gunzip->file, gunzip->expansion->input, BLOCK_SIZE), status;
        const char *problem = gzerror(gunzip->file, &status);
        z_off_t offset = gzoffset(gunzip->file);

        if (status != Z_OK) {
                /* It starts with "<fd:N>: ". */
                archive_set_error(archive, EILSEQ, "%s", problem + strcspn(problem, " ") + (*problem == '<'));
                return ARCHIVE_FATAL;
        }
        gunzip->expansion->consumed = (uint64_t)(offset < 0 ? gztell(gunzip->file) : offset);
        *data = gunzip->expansion->input;
        return size;
}

static int fail_as_damaged(struct archive *archive, cloche_error *error)
{
        return fail(error, DAMAGED, archive_error_string(archive) ?: "it ends early");
}

static int expand(struct gunzip *gunzip, int output, cloche_error *error)
{
        scoped(archive_read_free_pointer) struct archive *raw = archive_read_new();
        struct archive_entry *entry;
        struct sha256_ctx hash;
        const void *data;
        la_int64_t offset;
        size_t size;

        if (!raw || !gunzip->file || gzbuffer(gunzip->file, BLOCK_SIZE / 2) < 0)
                return fail_memory(error);
        archive_read_support_filter_zstd(raw);
        archive_read_support_filter_xz(raw);
        archive_read_support_filter_bzip2(raw);
        archive_read_support_format_raw(raw);
        archive_read_support_format_empty(raw);
        sha256_init(&hash);

        int status = archive_read_open(raw, gunzip, NULL, read_gunzipped, NULL);
        if (status == ARCHIVE_OK)
                status = archive_read_next_header(raw, &entry);
        while (status == ARCHIVE_OK &&
               (status = archive_read_data_block(raw, &data, &size, &offset)) == ARCHIVE_OK) {
                sha256_update(&hash, size, data);
                if (write_all(output, data, size) < 0)
                        return fail_errno(error, "cannot expand it");
        }
        gunzip->expansion->digest = digest_finish(&hash);
        return status == ARCHIVE_EOF ? 0 : fail_as_damaged(raw, error);
}

static _Noreturn void become_expander(struct tar *tar, int input, int output)
{
        struct gunzip gunzip = { gzdopen(input, "r"), tar->expansion };

        /* It may wait for input for ever, and should not hold up the library or a sweep meanwhile. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(tar->expanded);
        close(LOADER_REPORTS);
        close(LOADER_WORK);
        tar->expansion->finished = expand(&gunzip, output, &tar->expansion->error) == 0;
        _exit(0);
}

static int receive(struct tar *tar, cloche_error *error)
{
        struct pollfd watched[] = { { .fd = LOADER_REPORTS }, { .fd = tar->expanded, .events = POLLIN } };
        struct expansion *expansion = tar->expansion;

        if (poll(watched, COUNT(watched), -1) < 0 || watched[0].revents)
                return fail(error, "the caller has gone");
        int size = (int)read(tar->expanded, expansion->output, BLOCK_SIZE);
        if (size < 0)
                return fail_errno(error, "cannot expand it");
        if (size == 0 && !expansion->finished)
                return expansion->error.status ? fail_with(error, &expansion->error)
                                               : fail_as(error, CLOCHE_ERROR_SYSTEM,
                                                         "the process that expands it was killed");
        TRY(report_progress(&tar->progress, expansion->consumed, error));
        return size;
}

static la_ssize_t read_expanded(struct archive *archive, void *context, const void **data)
{
        struct tar *tar = context;

        (void)archive;
        *data = tar->expansion->output;
        return receive(tar, &tar->read_error);
}

static int start_expander(struct tar *tar, int fd, cloche_error *error)
{
        void *shared =
                mmap(NULL, sizeof *tar->expansion, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        int ends[2];

        if (shared == MAP_FAILED)
                return fail_memory(error);
        tar->expansion = shared;
        if (pipe2(ends, O_CLOEXEC) < 0)
                return fail_errno(error, "cannot make a pipe");
        scoped_fd int output = ends[1];
        tar->expanded = ends[0];
        /* Only for speed: it lets either process run ahead. */
        fcntl(output, F_SETPIPE_SZ, MIB);

        pid_t pid = process_clone(0, &tar->expander);
        if (pid == 0)
                become_expander(tar, fd, output);
        return pid < 0 ? fail_errno(error, "cannot start a process") : 0;
}

int tar_open(struct tar *tar, int fd, const char *step, cloche_error *error)
{
        struct stat status;

        *tar = (struct tar){ .archive = archive_read_new(), .expanded = -1, .expander = -1 };
        if (!tar->archive || fstat(fd, &status) < 0)
                return fail_errno(error, "cannot read it");
        tar->progress = (struct progress){ .step = step, .total = (uint64_t)status.st_size };
        TRY(start_expander(tar, fd, error));
        archive_read_support_format_tar(tar->archive);
        archive_read_support_format_empty(tar->archive);
        return archive_read_open(tar->archive, tar, NULL, read_expanded, NULL) ? tar_fail(tar, error) : 0;
}

void tar_close(struct tar *tar)
{
        process_signal(tar->expander, SIGKILL);
        process_reap(&tar->expander);
        close_fd(&tar->expanded);
        archive_read_free(tar->archive);
        if (tar->expansion)
                munmap(tar->expansion, sizeof *tar->expansion);
}

int tar_fail(struct tar *tar, cloche_error *error)
{
        return tar->read_error.status ? fail_with(error, &tar->read_error)
                                      : fail_as_damaged(tar->archive, error);
}

int tar_next(struct tar *tar, struct archive_entry **entry, cloche_error *error)
{
        int status = archive_read_next_header(tar->archive, entry);

        /* In the C locale a name that is not ASCII draws this warning and keeps its bytes. In a UTF-8 locale
         * it would be normalised. */
        if (status == ARCHIVE_WARN && strstr(archive_error_string(tar->archive) ?: "", "can't be converted"))
                return 1;
        return status == ARCHIVE_OK ? 1 : status == ARCHIVE_EOF ? 0 : tar_fail(tar, error);
}

bool tar_has_end_marker(const struct tar *tar)
{
        return archive_filter_bytes(tar->archive, 0) > archive_read_header_position(tar->archive);
}

int tar_finish(struct tar *tar, struct digest *digest, cloche_error *error)
{
        int size;

        while ((size = receive(tar, error)) > 0)
                continue;
        *digest = tar->expansion->digest;
        return size;
}
