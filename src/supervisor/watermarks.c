#include "supervisor/watermarks.h"

#include <sys/param.h>

/* Each processor counts a batch of pages by itself before it adds them to a process's size. */
static uint64_t counting_error(void)
{
        enum {
                SMALLEST_BATCH = 32,
        };
        const uint64_t processors = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

        return processors * MAX(SMALLEST_BATCH, 2 * processors) * (uint64_t)getpagesize();
}

void watermarks_start(struct watermarks *marks, const struct holdings *holdings)
{
        *marks = (struct watermarks){ .holdings = holdings, .error = counting_error() };
        journal_open(&marks->journal);
}

static struct followed *find_followed(const struct watermarks *marks, pid_t pid)
{
        list_each (process, &marks->processes)
                if (process->pid == pid)
                        return process;
        return NULL;
}

static struct claims with_claims_of(const struct watermarks *marks, const struct space *space,
                                    struct claims claims)
{
        const uint64_t files =
                claims.files == UNBOUNDED ? UNBOUNDED : space_files(space, marks->holdings->since);

        return (struct claims){ MAX(claims.files, files), MAX(claims.memory, space->asked) };
}

static void follow(struct watermarks *marks, pid_t pid, struct space *space)
{
        if (space)
                list_add(&marks->arena, &marks->processes, (struct followed){ pid, 1, space });
        if (!space || marks->arena.exhausted)
                marks->is_blind = true;
        else
                space->users++;
}

static void forget(struct watermarks *marks, struct followed *process)
{
        struct space *space = process->space;

        *process = marks->processes.items[--marks->processes.count];
        if (--space->users)
                return;
        if (!marks->is_blind)
                marks->ended = with_claims_of(marks, space, marks->ended);
        arena_release(&space->arena);
        free(space);
}

static void note_program(struct watermarks *marks, struct followed *process, pid_t pid)
{
        struct space *space = calloc(1, sizeof *space);

        if (process)
                forget(marks, process);
        follow(marks, pid, space);
        if (marks->is_blind)
                free(space);
        else
                space->reading = marks->readings;
}

/* A process that lives on has left the journal, and what it maps from now on is unknown. */
static void note_end(struct watermarks *marks, struct followed *process)
{
        if (--process->threads)
                return;
        marks->is_blind = is_alive(process->pid);
        forget(marks, process);
}

static void note(void *context, const struct journal_entry *entry)
{
        struct watermarks *marks = context;
        struct followed *process = find_followed(marks, entry->parent ?: entry->pid);

        if (marks->is_blind)
                return;
        if (entry->kind == JOURNAL_PROGRAM)
                note_program(marks, process, entry->pid);
        else if (!process)
                marks->is_blind = true;
        else if (entry->kind == JOURNAL_PROCESS)
                follow(marks, entry->pid, process->space);
        else if (entry->kind == JOURNAL_THREAD)
                process->threads++;
        else if (entry->kind == JOURNAL_END)
                note_end(marks, process);
        else if (entry->kind == JOURNAL_FILE)
                space_note_file(process->space, entry, marks->holdings);
        else
                process->space->asked += entry->size;
}

/* Must follow the reading of a mark, so that it has every mapping that led to it. */
static bool catch_up(struct watermarks *marks)
{
        marks->readings++;
        if (!marks->is_blind && !journal_read(&marks->journal, note, marks))
                marks->is_blind = true;
        return marks->journal.rings.count && !marks->is_blind;
}

/* A program that left the journal and ended unnoticed brings a mark without its files. So a mark is believed
 * only as far as some process is known to have wanted memory. */
static uint64_t weigh(const struct watermarks *marks, uint64_t mark, struct claims claims, uint64_t limit)
{
        const uint64_t own = MIN(claims.memory, excess(excess(mark, claims.files), marks->error));

        return own > limit ? own : 0;
}

/* For a mark that may be any process's. */
static struct claims highest_claims(const struct watermarks *marks)
{
        struct claims claims = marks->ended;

        list_each (process, &marks->processes)
                claims = with_claims_of(marks, process->space, claims);
        return claims;
}

static uint64_t weigh_living(const struct watermarks *marks, const struct process *process, uint64_t limit)
{
        const struct followed *followed = find_followed(marks, process->pid);

        if (!followed)
                return 0;
        /* If the program is new, the sample may still have shown the one before it. */
        const struct claims claims = followed->space->reading == marks->readings
                                             ? highest_claims(marks)
                                             : with_claims_of(marks, followed->space, (struct claims){ 0 });
        return weigh(marks, process->high_water, claims, limit);
}

uint64_t watermarks_of_living(struct watermarks *marks, const struct sample *sample, uint64_t limit)
{
        uint64_t own = 0;

        if (!catch_up(marks))
                return 0;
        list_each (process, &sample->processes) {
                /* The figures of a process that has lost its memory are from an earlier look. */
                const bool is_current = !process->vanishing && !process->has_exited;

                /* Where the files that are mapped now explain the mark, the others need no look. */
                if (!own && is_current && excess(process->high_water, process->mapped) > limit)
                        own = weigh_living(marks, process, limit);
        }
        return own;
}

/* A worker starts with the mark of the process that it was forked from. */
static bool could_be_supervisors(uint64_t mark)
{
        char text[16 * 1024];

        return read_about(getpid(), "status", text, sizeof text) < 0 ||
               mark <= number_after(text, "\nVmHWM:") * 1024;
}

static void start_afresh(struct watermarks *marks)
{
        marks->is_blind = true;
        while (marks->processes.count)
                forget(marks, marks->processes.items);
        journal_skip(&marks->journal);
        marks->ended = (struct claims){ 0 };
        marks->is_blind = false;
}

uint64_t watermarks_of_reaped(struct watermarks *marks, const struct rusage *usage, uint64_t limit)
{
        const uint64_t mark = (uint64_t)usage->ru_maxrss * 1024;
        uint64_t own = 0;

        if (mark > limit && catch_up(marks) && !could_be_supervisors(mark))
                own = weigh(marks, mark, highest_claims(marks), limit);
        if (!has_children())
                start_afresh(marks);
        return own;
}

void watermarks_release(struct watermarks *marks)
{
        journal_release(&marks->journal);
        start_afresh(marks);
        arena_release(&marks->arena);
        *marks = (struct watermarks){ 0 };
}
