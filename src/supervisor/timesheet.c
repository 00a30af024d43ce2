#include "supervisor/timesheet.h"

#include <sys/param.h>

#define LONGEST_PAUSE (100 * MILLISECOND)
/* While a process ignores its children, what they use after their last look is lost. */
#define CLOSE_PAUSE MILLISECOND
/* Looks may save up their share of this much time, and spend it at once when a tree nears a limit. */
#define SAVED_TIME SECOND

enum {
        /* However large the tree, looking at it takes no more than these fractions of the time. */
        LOOK_SHARE = 10,
        RECORD_SHARE = 100,
};

/* /proc rounds the user and the system time of children down, each by itself. */
static uint64_t rounding(void)
{
        return 2 * tick_ns();
}

static uint64_t time_of(const struct process *process)
{
        return process->own_ns + MAX(process->children_ns, process->owed_ns);
}

/* Whether the time of the process's children in /proc is large enough to include this debt too. */
static bool can_show(const struct process *process, uint64_t debt)
{
        return process->children_ns + rounding() >= process->owed_ns + debt;
}

/* The nearest living ancestor of a process from the sample before. NULL stands for the supervisor. */
static struct process *find_heir(const struct timesheet *timesheet, const struct process *process)
{
        /* Bounded, because ids that were reused can make a circle. */
        for (size_t left = timesheet->before.processes.count;
             left && (process = sample_find(&timesheet->before, process->parent)); left--) {
                struct process *heir = sample_match(&timesheet->now, process);

                if (heir)
                        return heir;
        }
        return NULL;
}

/* Who owes a gone process's time. If its parent has ended too, it may have been an orphan that a higher
 * ancestor reaped. Charging the nearest ancestor would then count it twice. */
static uint64_t *find_debtor(struct timesheet *timesheet, const struct process *gone, uint64_t reaped_ns)
{
        struct process *nearest = find_heir(timesheet, gone), *heir = nearest;
        uint64_t debt = time_of(gone);

        if (!nearest)
                return &timesheet->owed_ns;
        if (nearest->pid == gone->parent && nearest->resident && !nearest->vanishing)
                return &nearest->owed_ns;
        for (size_t left = timesheet->before.processes.count; heir && left; left--) {
                if (can_show(heir, debt))
                        return &heir->owed_ns;
                heir = find_heir(timesheet, sample_find(&timesheet->before, heir->pid));
        }
        return reaped_ns + rounding() >= timesheet->owed_ns + debt ? &timesheet->owed_ns : &nearest->owed_ns;
}

static void settle(struct timesheet *timesheet, uint64_t *owed_ns, uint64_t shown_ns)
{
        uint64_t dropped = excess(*owed_ns, shown_ns);

        timesheet->dropped_ns += dropped;
        *owed_ns -= dropped;
}

/* Waiting for a child adds its page faults too, and every child has had some. */
static bool has_dropped(const struct timesheet *timesheet, const struct process *parent)
{
        const struct process *old = sample_match(&timesheet->before, parent);

        return timesheet->dropped_ns ||
               (old && parent->owed_ns > old->owed_ns && !parent->children_faults && !parent->vanishing);
}

static uint64_t shown_time(const struct timesheet *timesheet, uint64_t reaped_ns)
{
        uint64_t total = reaped_ns;

        list_each (process, &timesheet->now.processes)
                total += process->vanishing ? 0 : time_of(process);
        return total;
}

static bool drops_children(const struct sample *sample)
{
        list_each (process, &sample->processes) {
                const struct process *parent = sample_find(sample, process->parent);

                if (parent && parent->ignores_children)
                        return true;
        }
        return false;
}

static bool needs_stopwatch(const struct timesheet *timesheet)
{
        list_each (process, &timesheet->now.processes)
                if (has_dropped(timesheet, process) ||
                    (process->ignores_children && timesheet->stopwatch.is_ahead))
                        return true;
        return drops_children(&timesheet->now) || stopwatch_has_unreaped_faults(&timesheet->stopwatch);
}

static void consult_stopwatch(struct timesheet *timesheet, uint64_t reaped_ns)
{
        if (!timesheet->uses_stopwatch && !needs_stopwatch(timesheet))
                return;
        if (!timesheet->uses_stopwatch && !timesheet->stopwatch.is_ahead) {
                timesheet->before_stopwatch_ns = timesheet_total(timesheet, reaped_ns);
                stopwatch_start(&timesheet->stopwatch, &timesheet->now);
        }
        timesheet->uses_stopwatch = true;

        const uint64_t counted = timesheet->before_stopwatch_ns + stopwatch_read(&timesheet->stopwatch);
        timesheet->unshown_ns = excess(counted, shown_time(timesheet, reaped_ns));
}

void timesheet_look(struct timesheet *timesheet, struct lineage lineage, uint64_t reaped_ns, bool with_memory)
{
        struct sample sample = { 0 };

        sample_take(&sample, &timesheet->now, lineage, with_memory);
        sample_release(&timesheet->before);
        timesheet->before = timesheet->now;
        timesheet->now = sample;
        /* Backwards, since children mostly have higher ids and must come before their parents. */
        for (size_t i = timesheet->before.processes.count; i-- > 0;) {
                const struct process *old = &timesheet->before.processes.items[i];
                struct process *parent = sample_find(&timesheet->before, old->parent);

                if (sample_match(&timesheet->now, old))
                        continue;
                /* The last look at a parent that has gone too may have included it. */
                bool via_parent = old->vanishing && parent && parent->pid < old->pid &&
                                  !sample_match(&timesheet->now, parent) && can_show(parent, time_of(old));
                *(via_parent ? &parent->owed_ns : find_debtor(timesheet, old, reaped_ns)) += time_of(old);
                timesheet->user_ticks += old->user_ticks;
                timesheet->system_ticks += old->system_ticks;
        }
        list_each (process, &timesheet->now.processes) {
                if (!process->vanishing)
                        settle(timesheet, &process->owed_ns, process->children_ns + rounding());
                timesheet->most_resident = MAX(timesheet->most_resident, process->resident);
        }
        settle(timesheet, &timesheet->owed_ns, reaped_ns);
        consult_stopwatch(timesheet, reaped_ns);
}

void timesheet_note_start(struct timesheet *timesheet)
{
        timesheet->now.is_still = false;
        if (!timesheet->uses_stopwatch || timesheet->stopwatch.is_ahead)
                return;
        /* The rounding of /proc is taken off, or it would add up over many starts. */
        timesheet->dropped_ns = MAX(timesheet->dropped_ns, excess(timesheet->unshown_ns, rounding()));
        timesheet->unshown_ns = 0;
        timesheet->uses_stopwatch = false;
        stopwatch_release(&timesheet->stopwatch);
}

uint64_t effort_now(void)
{
        return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t timesheet_pause(struct timesheet *timesheet, uint64_t wanted, uint64_t began)
{
        bool drops = drops_children(&timesheet->now) || drops_children(&timesheet->before);
        uint64_t now = clock_now();

        timesheet->paid_until =
                MAX(timesheet->paid_until, excess(now, SAVED_TIME)) + LOOK_SHARE * (effort_now() - began);
        return MAX(drops ? MIN(wanted, CLOSE_PAUSE) : wanted, excess(timesheet->paid_until, now));
}

uint64_t timesheet_follow(struct timesheet *timesheet, struct lineage lineage, uint64_t reaped_ns)
{
        if (clock_now() < timesheet->next_look)
                return timesheet->next_look;

        uint64_t began = effort_now(), doubled = 2 * MAX(timesheet->pause, SAMPLE_PERIOD / 2);
        bool at_rest = sample_is_current(&timesheet->now);

        if (!at_rest)
                timesheet_look(timesheet, lineage, reaped_ns, false);
        /* The pause at most doubles, so that one slow look, as the first often is, does not leave a long
         * gap. */
        uint64_t affordable = RECORD_SHARE * (effort_now() - began);
        uint64_t wanted = MIN(doubled, MAX(at_rest ? LONGEST_PAUSE : SAMPLE_PERIOD, affordable));
        timesheet->pause = at_rest ? wanted : timesheet_pause(timesheet, wanted, began);
        return timesheet->next_look = clock_now() + timesheet->pause;
}

static uint64_t dropped_time(const struct timesheet *timesheet)
{
        return MAX(timesheet->dropped_ns, timesheet->unshown_ns);
}

uint64_t timesheet_total(const struct timesheet *timesheet, uint64_t reaped_ns)
{
        return shown_time(timesheet, reaped_ns) + dropped_time(timesheet);
}

void timesheet_add_dropped(const struct timesheet *timesheet, uint64_t *user_ns, uint64_t *system_ns)
{
        uint64_t ticks = timesheet->user_ticks + timesheet->system_ticks, dropped = dropped_time(timesheet);
        uint64_t in_system = ticks ? dropped / ticks * timesheet->system_ticks : 0;

        *user_ns += dropped - in_system;
        *system_ns += in_system;
}

void timesheet_release(struct timesheet *timesheet)
{
        sample_release(&timesheet->before);
        sample_release(&timesheet->now);
        stopwatch_release(&timesheet->stopwatch);
        *timesheet = (struct timesheet){ 0 };
}
