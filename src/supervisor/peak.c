#include "supervisor/peak.h"

#include <sys/param.h>

enum {
        /* The kernel's default for what it maps around a fault on a file. */
        BYTES_PER_FILE_FAULT = 64 * 1024,
        BYTES_PER_BLOCK = 512,
        /* A process that held less than this part of the limit at its last look is no suspect. */
        SUSPECT_SHARE = 4,
};

/* The memory of its own with which a process reached `mark`, `faults` after the look `last`. */
static uint64_t own_at(uint64_t mark, const struct process *last, uint64_t faults, uint64_t mapped)
{
        uint64_t page = (uint64_t)getpagesize(), growth = excess(mark, last->anonymous + last->mapped);

        if (page >= BYTES_PER_FILE_FAULT)
                return 0;
        /* Solves: own_faults * page + (faults - own_faults) * BYTES_PER_FILE_FAULT = growth. */
        uint64_t own_faults = excess(faults * BYTES_PER_FILE_FAULT, growth) / (BYTES_PER_FILE_FAULT - page);
        return MIN(last->anonymous + own_faults * page, excess(mark, mapped));
}

/* A file that is written through a mapping faults page by page too. */
static bool is_above_without_writes(pid_t pid, uint64_t own, uint64_t limit)
{
        char text[512];

        return own > limit && read_about(pid, "io", text, sizeof text) == 0 &&
               own > limit + number_after(text, "\nwrite_bytes:");
}

static bool live_one_passed(const struct timesheet *timesheet, uint64_t limit)
{
        list_each (process, &timesheet->now.processes) {
                const struct process *last =
                        sample_match(&timesheet->before, process) ?: &(struct process){ 0 };

                if (process->high_water > last->high_water &&
                    is_above_without_writes(process->speaker,
                                            own_at(process->high_water, last, process->faults - last->faults,
                                                   MAX(process->mapped, last->mapped)),
                                            limit))
                        return true;
        }
        return false;
}

static uint64_t faults_of_reaped(const struct sample *sample)
{
        uint64_t faults = (uint64_t)sample->reaped.ru_minflt;

        list_each (process, &sample->processes)
                faults += process->children_faults;
        return faults;
}

static uint64_t reach(const struct process *process, uint64_t faults)
{
        return process->anonymous + faults * (uint64_t)getpagesize();
}

static void choose_suspect(struct peak *peak, const struct timesheet *timesheet, uint64_t limit)
{
        const struct process *largest = &(struct process){ 0 };
        uint64_t known = faults_of_reaped(&timesheet->before);

        list_each (old, &timesheet->before.processes) {
                if (sample_match(&timesheet->now, old))
                        continue;
                known += old->faults;
                largest = old->anonymous > largest->anonymous ? old : largest;
        }

        uint64_t faults = excess(faults_of_reaped(&timesheet->now), known);
        /* A run that ends before the first look has only the mark to go by. */
        bool is_plausible = !peak->has_looked || largest->anonymous >= limit / SUSPECT_SHARE;
        if (is_plausible && reach(largest, faults) > reach(&peak->suspect, peak->suspect_faults)) {
                peak->suspect = *largest;
                peak->suspect_faults = faults;
        }
}

static bool reaped_one_passed(const struct peak *peak, const struct timesheet *timesheet, uint64_t limit)
{
        const struct rusage *now = &timesheet->now.reaped, *before = &timesheet->before.reaped;
        uint64_t written = (uint64_t)(now->ru_oublock - before->ru_oublock) * BYTES_PER_BLOCK;

        return now->ru_maxrss > before->ru_maxrss &&
               own_at((uint64_t)now->ru_maxrss * 1024, &peak->suspect, peak->suspect_faults,
                      peak->most_mapped) > limit + written;
}

bool peak_passed(struct peak *peak, const struct timesheet *timesheet, uint64_t limit)
{
        list_each (process, &timesheet->now.processes)
                peak->most_mapped = MAX(peak->most_mapped, process->mapped);
        choose_suspect(peak, timesheet, limit);

        bool passed = live_one_passed(timesheet, limit) || reaped_one_passed(peak, timesheet, limit);
        peak->has_looked = true;
        if (!timesheet->now.processes.count)
                *peak = (struct peak){ 0 };
        return passed;
}
