#include "batch/tickets.h"

#include <sys/stat.h>

#include "base/cpus.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/path.h"
#include "batch/vetting.h"

enum {
        /* Far below what the kernel allows for arguments. */
        SHORT_LINE = 4096,
};

/* What the validation carries from line to line. */
struct validation {
        struct matcher *distinct; /* of the secrets that no text holds by chance */
        json_t *settings;         /* of the last job that was planned */
        string_list answers;
        struct vetting *vetting;
};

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

/* A suite's lines are not the user's, so there the job's name tells where. */
int fail_at_job(const cloche_batch *batch, const struct job *job, cloche_error *error)
{
        return batch->suite.document ? fail_within(error, "%s: %s", batch->source, job->name ?: "an attempt")
                                     : fail_within(error, "%s:%u", batch->source, job->line);
}

int ticket_load(const cloche_batch *batch, const struct ticket *ticket, struct job *job, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        TRY(ticket_text(batch, ticket, &text, error));
        if (job_parse(job, &batch->common, buffer_bytes(&text), ticket->place, error) < 0)
                return fail_at_job(batch, job, error);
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
                                .place.line = (uint32_t)lines.number,
                        };
                count += text.size > 0;
        }
        if (!tickets && !batch->suite.document)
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
static int check_name(const struct job *job, const struct matcher *distinct, cloche_error *error)
{
        bool found = false;

        if (job->named)
                TRY(matcher_finds(distinct, bytes_of(job->name), &found, error));
        return found ? fail(error, "name: it holds a secret, or a part of one; choose another") : 0;
}

static int check_file(const char *key, const char *path, cloche_error *error)
{
        struct stat status;

        if (stat(path, &status) < 0 || access(path, R_OK) < 0)
                return fail_errno(error, "%s: cannot read %s", key, path);
        return S_ISREG(status.st_mode) ? 0 : fail(error, "%s: %s is not a regular file", key, path);
}

static int check_terms(cloche_batch *batch, struct validation *validation, const struct job *job,
                       cloche_error *error)
{
        const char *answer = job->expectation.output;

        if (job->spec->input_file)
                TRY(check_file("stdin", job->spec->input_file, error));
        if (!answer)
                return 0;
        TRY(check_file("expect", answer, error));
        list_add(&batch->arena, &validation->answers,
                 path_canonical(&batch->arena, answer) ?: arena_string(&batch->arena, answer));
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

/* Returns 1 if the job needs no plan of its own. The jobs of a sweep differ only in their arguments, and
 * those are refused only for their size or for a secret. */
static int is_like_the_last(const struct validation *validation, const struct ticket *ticket,
                            const struct job *job, cloche_error *error)
{
        bool found = false;

        if (ticket->size > SHORT_LINE || !json_equal(validation->settings, job->settings))
                return 0;
        for (size_t i = 0; !found && i < job->spec->arguments.count; i++)
                TRY(matcher_finds(validation->distinct, bytes_of(job->spec->arguments.items[i]), &found,
                                  error));
        return !found;
}

static int note_launches(cloche_batch *batch, struct validation *validation, struct job *job,
                         cloche_error *error)
{
        struct job *launches;
        const int count = job_launches(job, &batch->common, &launches, error);

        TRY(count);
        for (const struct job *launch = launches; launch < launches + count; launch++)
                TRY(common_note_env_files(&batch->common, &batch->arena, launch->spec, error));
        json_decref(validation->settings);
        validation->settings = json_incref(job->settings);
        return 0;
}

/* Returns 1 if the job is still to be planned. */
static int check_job(cloche_batch *batch, struct validation *validation, struct ticket *ticket,
                     struct job *job, cloche_error *error)
{
        int alike;

        ticket->name_hash = hash_name(job->name);
        ticket->named = job->named;
        ticket->memory = job->spec->limits[LIMIT_MEMORY];
        ticket->stage = job->spec->stage ? (uint32_t)hash_name(job->spec->stage) | 1 : 0;
        TRY(check_name(job, validation->distinct, error));
        TRY(check_terms(batch, validation, job, error));
        TRY(alike = is_like_the_last(validation, ticket, job, error));
        const bool needs_plan = !alike && !job->repeats_another;
        if (needs_plan)
                TRY(note_launches(batch, validation, job, error));
        if (job->spec->cpus)
                TRY(note_cpus(batch, ticket, job->spec->cpus, error));
        TRY(check_budget(batch, ticket, error));
        return needs_plan;
}

static int plan_waiting_jobs(const cloche_batch *batch, struct vetting *vetting, cloche_error *error)
{
        const struct job *refused = vetting_run(vetting);

        if (refused) {
                fail_with(error, &refused->refusal);
                fail_at_job(batch, refused, error);
        }
        vetting_clear(vetting);
        return refused ? -1 : 0;
}

static int check_line(cloche_batch *batch, struct validation *validation, struct ticket *ticket,
                      cloche_error *error)
{
        scoped_job struct job job = NO_JOB;

        TRY(ticket_load(batch, ticket, &job, error));
        const int needs_plan = check_job(batch, validation, ticket, &job, error);
        if (needs_plan <= 0)
                return needs_plan < 0 ? fail_at_job(batch, &job, error) : 0;

        /* A job may take as much memory as its line is long. */
        const bool can_wait = vetting_add(validation->vetting, &job) && ticket->size <= SHORT_LINE;
        return can_wait ? 0 : plan_waiting_jobs(batch, validation->vetting, error);
}

static int check_lines(cloche_batch *batch, struct validation *validation, cloche_error *error)
{
        int result = 0;

        for (uint32_t i = 0; result == 0 && i < batch->progress.total; i++) {
                result = check_line(batch, validation, &batch->tickets[i], error);
                batch->by_name[i] = i;
        }
        /* Also after a failure, since the first bad line is the one to report. */
        TRY(plan_waiting_jobs(batch, validation->vetting, error));
        return result;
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
                scoped_job struct job job = NO_JOB;
                struct ticket *ticket = in_name_order(batch, i);

                if (ticket->name_hash != first->name_hash || ticket->named || first->named) {
                        first = ticket;
                        continue;
                }
                ticket->place.repeat = in_name_order(batch, i - 1)->place.repeat + 1;
                TRY(ticket_load(batch, ticket, &job, error));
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
                        return batch->suite.document
                                       ? fail(error, "%s: a parameter has one value twice", batch->source)
                                       : fail(error,
                                              "%s:%u: line %u has the same name; give each job its own",
                                              batch->source, in_name_order(batch, i)->place.line,
                                              in_name_order(batch, i - 1)->place.line);
        return 0;
}

void tickets_release(cloche_batch *batch)
{
        close_fd(&batch->spool);
        free(batch->tickets);
        free(batch->by_name);
}

static void validation_release(struct validation *validation)
{
        matcher_free(validation->distinct);
        vetting_free(validation->vetting);
        json_decref(validation->settings);
}

int tickets_issue(cloche_batch *batch, cloche_error *error)
{
        scoped(validation_release) struct validation validation = { .vetting = vetting_new(&batch->common) };
        struct matcher_sources sources = { .bound = batch->common.secrets,
                                           .shortest_bound = SHORTEST_DISTINCT_SECRET };

        TRY(matcher_of(sources, &validation.distinct, error));
        TRY(find_lines(batch, NULL, error));
        if (!batch->progress.total)
                return 0;
        batch->tickets = calloc(batch->progress.total, sizeof *batch->tickets);
        batch->by_name = calloc(batch->progress.total, sizeof *batch->by_name);
        if (!batch->tickets || !batch->by_name || !validation.vetting)
                return fail_memory(error);
        TRY(find_lines(batch, batch->tickets, error));
        TRY(check_lines(batch, &validation, error));
        answers_settle(&batch->arena, &validation.answers);
        batch->common.answers = validation.answers;
        return arena_check(&batch->arena, index_names(batch, error), error);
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
