#include "supervisor/watermarks.h"

#include <sys/param.h>

/* Each processor counts a batch of pages by itself before it adds them to a process's size. */
static uint64_t counting_error(uint64_t processors)
{
        enum {
                SMALLEST_BATCH = 32,
        };

        return processors * MAX(SMALLEST_BATCH, 2 * processors) * (uint64_t)getpagesize();
}

void watermarks_start(struct watermarks *marks, const struct holdings *holdings, uint64_t processors)
{
        *marks = (struct watermarks){ .holdings = holdings, .error = counting_error(processors) };
        journal_open(&marks->journal, processors);
}

static struct followed *find_followed(const struct watermarks *marks, pid_t pid)
{
        list_each (process, &marks->processes)
                if (process->pid == pid)
                        return process;
        return NULL;
}

static uint64_t raise_to_files_of(const struct watermarks *marks, const struct space *space, uint64_t least)
{
        const uint64_t files = least == UNBOUNDED ? UNBOUNDED : space_files(space, marks->holdings->since);

        return MAX(least, files);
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
                marks->ended_files = raise_to_files_of(marks, space, marks->ended_files);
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

/* A program that seems to end before it has mapped even itself has left the journal, and what it maps from
 * then on is unknown. */
static void note_end(struct watermarks *marks, struct followed *process)
{
        if (--process->threads)
                return;
        marks->is_blind = !process->space->files.count;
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
        else
                space_note_file(process->space, entry, marks->holdings);
}

/* Must follow the reading of a mark, so that it has every mapping that led to it. */
static bool catch_up(struct watermarks *marks)
{
        marks->readings++;
        if (!marks->is_blind && !journal_read(&marks->journal, note, marks))
                marks->is_blind = true;
        return marks->journal.rings.count && !marks->is_blind;
}

static uint64_t weigh(const struct watermarks *marks, uint64_t mark, uint64_t files, uint64_t limit)
{
        const uint64_t own = excess(excess(mark, files), marks->error);

        return own > limit ? own : 0;
}

/* For a mark that may be any process's. */
static uint64_t most_files(const struct watermarks *marks)
{
        uint64_t files = marks->ended_files;

        list_each (process, &marks->processes)
                files = raise_to_files_of(marks, process->space, files);
        return files;
}

static uint64_t weigh_living(const struct watermarks *marks, const struct process *process, uint64_t limit)
{
        const struct followed *followed = find_followed(marks, process->pid);

        if (!followed)
                return 0;
        /* If the program is new, the sample may still have shown the one before it. */
        const uint64_t files = followed->space->reading == marks->readings
                                       ? most_files(marks)
                                       : space_files(followed->space, marks->holdings->since);
        return weigh(marks, process->high_water, files, limit);
}

uint64_t watermarks_of_living(struct watermarks *marks, const struct sample *sample, uint64_t limit)
{
        uint64_t own = 0;

        if (!catch_up(marks))
                return 0;
        list_each (process, &sample->processes) {
                /* The figures of a process that has lost its memory are from an earlier look. */
                const bool is_current = !process->vanishing && !process->has_exited;

                /* If the files that are resident now explain the mark, nothing more need be weighed. */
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
        marks->ended_files = 0;
        marks->is_blind = false;
}

uint64_t watermarks_of_reaped(struct watermarks *marks, const struct rusage *usage, uint64_t limit)
{
        const uint64_t mark = (uint64_t)usage->ru_maxrss * 1024;
        uint64_t own = 0;

        if (mark > limit && catch_up(marks) && !could_be_supervisors(mark))
                own = weigh(marks, mark, most_files(marks), limit);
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
