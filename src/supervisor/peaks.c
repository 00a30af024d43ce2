#include "supervisor/peaks.h"

#include <sys/param.h>

#include "base/file.h"
#include "supervisor/full_file.h"

/* Two looks then fall into any 50 ms, and one of them may come late. */
#define PAUSE (20 * MILLISECOND)
#define WALK_PATIENCE (100 * MILLISECOND)
#define SAVED_TIME SECOND

enum {
        /* However large the tree, the looks and the walks each take no more than this fraction of the time.
         */
        LOOK_SHARE = 10,
        /* An error of this fraction is not worth a walk through the page tables, which holds the tree up. */
        TOLERANCE = 50,
};

static uint64_t count_refused_forks(const struct limiter *limiter)
{
        char text[256];

        if (limiter->mechanisms[LIMIT_PIDS] != MECHANISM_CGROUP ||
            read_setting(limiter->order->cgroup, "pids.events", text, sizeof text) < 0)
                return 0;
        return number_after(text, "max ");
}

void peaks_start(struct peaks *peaks, const struct limiter *limiter)
{
        *peaks = (struct peaks){ .limiter = limiter,
                                 .next_look = clock_now() + PAUSE,
                                 .processes = 1,
                                 .refused_forks = count_refused_forks(limiter) };
        holdings_start(&peaks->holdings, limiter->order, read_clock(CLOCK_REALTIME_COARSE));
}

static void pay(uint64_t *paid_until, uint64_t effort)
{
        *paid_until = MAX(*paid_until, excess(clock_now(), SAVED_TIME)) + LOOK_SHARE * effort;
}

static bool is_well_above(uint64_t a, uint64_t b)
{
        return a > b + b / TOLERANCE;
}

static struct tally take_tally(struct peaks *peaks)
{
        const uint64_t files = holdings_in_files(&peaks->holdings, &peaks->sample, false);
        struct tally tally = { .files = files, .least = files, .most = files };

        list_each (process, &peaks->sample.processes) {
                if (process->vanishing || process->has_exited)
                        continue;
                tally.least += excess(process->anonymous, process->inherited);
                tally.most += process->anonymous + process->shared;
                tally.faults += process->faults;
                tally.ids += (uint64_t)process->pid;
        }
        return tally;
}

/* The most that the tree can hold now. Since the last walk, its processes can have gained memory only by
 * mapping more, or by faults that copy a shared page. */
static uint64_t ceiling_of(const struct peaks *peaks, const struct tally *now)
{
        const struct tally *then = &peaks->walk.tally;
        const uint64_t copied = excess(now->faults, then->faults) * (uint64_t)getpagesize();

        if (now->ids != then->ids)
                return now->most;
        return MIN(now->most, peaks->walk.bytes + excess(now->most, then->most) + copied);
}

/* Only the page tables tell which pages are shared. Walking them is slow, and wasted on a tree that grows. */
static void note_memory(struct peaks *peaks)
{
        const struct tally tally = take_tally(peaks);
        const uint64_t now = clock_now(), began = effort_now();
        const bool can_wait =
                is_well_above(tally.most, peaks->most) && now < peaks->walk.time + WALK_PATIENCE;

        peaks->most = tally.most;
        peaks->memory = MAX(peaks->memory, tally.least);
        peaks->owes_walk = is_well_above(ceiling_of(peaks, &tally), peaks->memory);
        if (!peaks->owes_walk || can_wait || now < peaks->walk.paid_until)
                return;
        peaks->walk.bytes = tally.files + holdings_in_processes(&peaks->holdings, &peaks->sample);
        peaks->walk.tally = tally;
        peaks->walk.time = now;
        peaks->walk.effort = effort_now() - began;
        pay(&peaks->walk.paid_until, peaks->walk.effort);
        peaks->memory = MAX(peaks->memory, peaks->walk.bytes);
        peaks->owes_walk = false;
}

static void note_processes(struct peaks *peaks)
{
        const struct limiter *limiter = peaks->limiter;
        const uint64_t limit = limiter->order->limits[LIMIT_PIDS];
        uint64_t alive = 0;

        list_each (process, &peaks->sample.processes)
                alive += !process->vanishing && !process->has_exited;
        peaks->processes = MAX(peaks->processes, alive);
        /* The kernel does not count the forks that RLIMIT_NPROC refuses, so a full count stands for one. A
         * limit of 1 is always full. */
        if (limiter->mechanisms[LIMIT_PIDS] == MECHANISM_RLIMIT && limit > 1 &&
            sample_thread_count(&peaks->sample) >= limit)
                peaks->limits_hit |= 1U << LIMIT_PIDS;
}

static void note_stores(struct peaks *peaks)
{
        if (peaks->limiter->mechanisms[LIMIT_TMP_SIZE] != MECHANISM_NONE &&
            holdings_fill_a_store(&peaks->holdings))
                peaks->limits_hit |= 1U << LIMIT_TMP_SIZE;
}

static void look(struct peaks *peaks, struct lineage lineage)
{
        struct sample sample = { 0 };

        sample_take(&sample, &peaks->sample, lineage, true);
        sample_release(&peaks->sample);
        peaks->sample = sample;
        note_memory(peaks);
        note_processes(peaks);
        note_stores(peaks);
}

uint64_t peaks_follow(struct peaks *peaks, struct lineage lineage)
{
        /* While the limiter's bell is set, the tree rests, and the supervisor hears when it stirs. */
        if (!peaks->limiter || limiter_descriptor(peaks->limiter) >= 0)
                return NEVER;
        if (clock_now() < peaks->next_look)
                return peaks->next_look;

        const uint64_t now = clock_now(), began = effort_now();
        peaks->walk.effort = 0;
        if (peaks->owes_walk || peaks->holdings.is_stale || !sample_is_current(&peaks->sample))
                look(peaks, lineage);
        pay(&peaks->paid_until, effort_now() - began - peaks->walk.effort);
        return peaks->next_look = MAX(now + PAUSE, peaks->paid_until);
}

void peaks_note_end(struct peaks *peaks, struct lineage lineage)
{
        if (!peaks->limiter || !has_children())
                return;
        look(peaks, lineage);
        /* A shell ends when it cannot fork. It is gone from the sample, and so is added here. */
        if (peaks->limiter->mechanisms[LIMIT_PIDS] == MECHANISM_RLIMIT &&
            sample_thread_count(&peaks->sample) + 1 >= peaks->limiter->order->limits[LIMIT_PIDS])
                peaks->limits_hit |= 1U << LIMIT_PIDS;
}

/* No signal tells of this if the writer was a child, or ignored SIGXFSZ. The search gets more time if the
 * tree wrote enough to fill a file. */
static bool has_filled_a_file(const struct peaks *peaks, const struct outcome *outcome)
{
        const struct supervisor_order *order = peaks->limiter->order;
        const bool is_likely = outcome->written_bytes >= order->limits[LIMIT_FILE_SIZE] / 2;

        return order->limits[LIMIT_FILE_SIZE] != UNLIMITED &&
               find_full_file_within(order, peaks->holdings.since, is_likely ? SECOND : MILLISECOND);
}

void peaks_report(struct peaks *peaks, struct outcome *outcome)
{
        if (!peaks->limiter)
                return;
        note_stores(peaks);
        if (count_refused_forks(peaks->limiter) > peaks->refused_forks)
                peaks->limits_hit |= 1U << LIMIT_PIDS;
        if (has_filled_a_file(peaks, outcome))
                peaks->limits_hit |= 1U << LIMIT_FILE_SIZE;
        outcome->limits_hit = peaks->limits_hit;
        outcome->peak_processes = peaks->processes;
        outcome->sampled_memory_bytes = MAX(peaks->memory, holdings_in_stores(&peaks->holdings));
        /* The limiter looks more often, and has seen what ended the tree. */
        if (outcome->reason == CLOCHE_LIMIT && outcome->limit == LIMIT_MEMORY &&
            !peaks->limiter->order->lasting)
                outcome->sampled_memory_bytes = MAX(outcome->sampled_memory_bytes, peaks->limiter->held);
        peaks_release(peaks);
}

void peaks_release(struct peaks *peaks)
{
        sample_release(&peaks->sample);
        holdings_release(&peaks->holdings);
        *peaks = (struct peaks){ 0 };
}
