/* From the jobs' file to one ticket a job. */
#include "batch/job.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cpus.h"
#include "base/file.h"
#include "base/path.h"
#include "batch/lines.h"
#include "secret/secrets.h"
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
        TRY(fill_spool(batch->spool, fd, source, error));
        return end_spool(batch, source, error);
}

int ticket_text(const cloche_batch *batch, const struct ticket *ticket, struct buffer *text,
                cloche_error *error)
{
        char *room = buffer_reserve(text, ticket->size);

        if (!room)
                return fail_memory(error);
        if (pread(batch->spool, room, ticket->size, (off_t)ticket->offset) != ticket->size)
                return fail_errno(error, "cannot read the copy of %s", batch->source);
        buffer_commit(text, ticket->size);
        return 0;
}

static uint64_t hash_name(const char *name)
{
        struct digest digest = digest_bytes(bytes_of(name));

        digest.hex[2 * sizeof(uint64_t)] = '\0';
        return strtoull(digest.hex, NULL, 16);
}

/* Gives each line that is not blank a ticket with its place; without `tickets`, only counts them. */
static int find_lines(cloche_batch *batch, struct ticket *tickets, cloche_error *error)
{
        scoped_lines struct lines lines = { .fd = batch->spool,
                                            .name = batch->source,
                                            .limit = SPEC_SIZE_LIMIT };
        struct bytes line;
        size_t count = 0;
        int more;

        while ((more = lines_next(&lines, &line, error)) > 0) {
                struct bytes text = bytes_trim(without_bom(line));

                if (lines.number == 1 && is_utf16(line))
                        return fail(error, "%s is UTF-16; save it as UTF-8", batch->source);
                if (text.size && tickets)
                        tickets[count] = (struct ticket){
                                .offset = lines.offset - line.size + (uint64_t)(text.data - line.data),
                                .size = (uint32_t)text.size,
                                .line = (uint32_t)lines.number,
                        };
                count += text.size > 0;
        }
        if (!tickets)
                batch->progress.total = count;
        return more;
}

static int note_cpus(cloche_batch *batch, struct ticket *ticket, const char *list, cloche_error *error)
{
        cpu_set_t cpus;
        size_t index = 0;

        parse_cpus(list, &cpus);
        while (index < batch->cpu_sets.count && !CPU_EQUAL(&cpus, &batch->cpu_sets.items[index]))
                index++;
        if (index == UINT16_MAX)
                return fail(error, "cpus: a batch is limited to %d different lists", UINT16_MAX);
        if (index == batch->cpu_sets.count)
                list_add(&batch->arena, &batch->cpu_sets, cpus);
        ticket->cpus = (uint16_t)(index + 1);
        return arena_check(&batch->arena, 0, error);
}

/* A name cannot be redacted, since --resume goes by it. */
static int check_name(const struct batch_job *job, const struct matcher *distinct, cloche_error *error)
{
        bool found = false;

        if (job->named)
                TRY(matcher_finds(distinct, bytes_of(job->name), &found, error));
        return found ? fail(error, "name: it holds a secret, or a part of one; choose another") : 0;
}

/* A pipe would be empty for every job after the first. */
static int check_imports(cloche_batch *batch, const cloche_spec *spec, cloche_error *error)
{
        struct stat status;

        list_each (entry, &spec->entries) {
                batch->imports |= entry_imports(entry);
                if (entry->kind == ENTRY_ENV_FILE && stat(entry->value, &status) == 0 &&
                    (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
                        return fail(error,
                                    "cannot use %s: each job reads its env files, so save it as a file",
                                    entry->value);
        }
        return 0;
}

/* Only a plan can tell whether an env file holds something secret. */
static int note_secret_files(cloche_batch *batch, const cloche_spec *spec, string_list *files,
                             cloche_error *error)
{
        scoped_plan struct plan plan = { 0 };
        bool has_env_file = false;

        list_each (entry, &spec->entries)
                has_env_file |= entry->kind == ENTRY_ENV_FILE;
        if (has_env_file)
                TRY(plan_resolve(spec, NULL, &plan, error));
        list_each (path, &plan.secret_files)
                if (!list_has(files, *path))
                        list_add(&batch->arena, files, arena_string(&batch->arena, *path));
        return arena_check(&batch->arena, 0, error);
}

static int check_budget(const cloche_batch *batch, const struct ticket *ticket, cloche_error *error)
{
        if (ticket->memory <= batch->memory_budget)
                return 0;
        return fail(error,
                    "memory: the job could never start within the budget of %ju MiB; ask for less, or raise "
                    "--memory-budget",
                    batch->memory_budget / MIB);
}

static int check_job(cloche_batch *batch, struct ticket *ticket, const struct batch_job *job,
                     cloche_error *error)
{
        ticket->name_hash = hash_name(job->name);
        ticket->named = job->named;
        ticket->memory = job->spec->limits[LIMIT_MEMORY];
        TRY(check_imports(batch, job->spec, error));
        TRY(launch_check(job->spec, batch->common.secrets, &batch->common.launch, error));
        if (job->spec->cpus)
                TRY(note_cpus(batch, ticket, job->spec->cpus, error));
        return check_budget(batch, ticket, error);
}

static int compare_names(const void *left, const void *right, void *context)
{
        const struct ticket *tickets = context, *a = &tickets[*(const uint32_t *)left],
                            *b = &tickets[*(const uint32_t *)right];

        if (a->name_hash != b->name_hash)
                return a->name_hash < b->name_hash ? -1 : 1;
        return a < b ? -1 : a > b;
}

static struct ticket *in_name_order(const cloche_batch *batch, size_t position)
{
        return &batch->tickets[batch->by_name[position]];
}

/* Lines that are alike and have no name are told apart by a number. */
static int number_repeats(cloche_batch *batch, cloche_error *error)
{
        const struct ticket *first = in_name_order(batch, 0);

        for (size_t i = 1; i < batch->progress.total; i++) {
                scoped_job struct batch_job job = NO_JOB;
                struct ticket *ticket = in_name_order(batch, i);

                if (ticket->name_hash != first->name_hash || ticket->named || first->named) {
                        first = ticket;
                        continue;
                }
                ticket->repeat = in_name_order(batch, i - 1)->repeat + 1;
                TRY(job_load(&job, batch, ticket, error));
                ticket->name_hash = hash_name(job.name);
        }
        return 0;
}

static int index_names(cloche_batch *batch, cloche_error *error)
{
        const size_t count = batch->progress.total;

        qsort_r(batch->by_name, count, sizeof *batch->by_name, compare_names, batch->tickets);
        TRY(number_repeats(batch, error));
        qsort_r(batch->by_name, count, sizeof *batch->by_name, compare_names, batch->tickets);
        for (size_t i = 1; i < count; i++)
                if (in_name_order(batch, i)->name_hash == in_name_order(batch, i - 1)->name_hash)
                        return fail(error, "%s:%u: line %u has the same name; give each job its own",
                                    batch->source, in_name_order(batch, i)->line,
                                    in_name_order(batch, i - 1)->line);
        return 0;
}

static size_t mapping_size(const cloche_batch *batch)
{
        return batch->progress.total * (sizeof *batch->tickets + sizeof *batch->by_name);
}

/* Kept out of forked supervisors, where they would slow each launch and count towards its max_rss_bytes. */
static int map_tickets(cloche_batch *batch, cloche_error *error)
{
        void *memory =
                mmap(NULL, mapping_size(batch), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (memory == MAP_FAILED)
                return fail_memory(error);
        madvise(memory, mapping_size(batch), MADV_DONTFORK);
        batch->tickets = memory;
        batch->by_name = (uint32_t *)(batch->tickets + batch->progress.total);
        return 0;
}

void tickets_release(cloche_batch *batch)
{
        if (batch->tickets)
                munmap(batch->tickets, mapping_size(batch));
}

int tickets_issue(cloche_batch *batch, cloche_error *error)
{
        scoped(matcher_free_pointer) struct matcher *distinct = NULL;
        struct matcher_sources sources = { .bound = batch->common.secrets,
                                           .shortest_bound = SHORTEST_DISTINCT_SECRET };
        string_list secret_files = { 0 };

        TRY(matcher_of(sources, &distinct, error));
        TRY(find_lines(batch, NULL, error));
        if (!batch->progress.total)
                return 0;
        TRY(map_tickets(batch, error));
        TRY(find_lines(batch, batch->tickets, error));

        for (uint32_t i = 0; i < batch->progress.total; i++) {
                scoped_job struct batch_job job = NO_JOB;

                TRY(job_load(&job, batch, &batch->tickets[i], error));
                if (check_name(&job, distinct, error) < 0 ||
                    check_job(batch, &batch->tickets[i], &job, error) < 0 ||
                    note_secret_files(batch, job.spec, &secret_files, error) < 0)
                        return fail_within(error, "%s:%u", batch->source, job.line);
                batch->by_name[i] = i;
        }
        batch->common.secret_files = secret_files;
        return index_names(batch, error);
}

struct ticket *ticket_find(const cloche_batch *batch, const char *name)
{
        const uint64_t hash = hash_name(name);

        for (size_t low = 0, high = batch->progress.total; low < high;) {
                size_t middle = low + (high - low) / 2;
                struct ticket *ticket = in_name_order(batch, middle);

                if (ticket->name_hash == hash)
                        return ticket;
                if (ticket->name_hash < hash)
                        low = middle + 1;
                else
                        high = middle;
        }
        return NULL;
}
