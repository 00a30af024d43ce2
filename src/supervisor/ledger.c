#include "supervisor/ledger.h"

#include <sys/param.h>

#define LONGEST_PAUSE (100 * MILLISECOND)
/* While a process ignores its children, what they use after their last look is lost. */
#define CLOSE_PAUSE MILLISECOND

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

/* The nearest ancestor of a process from the sample before that is still there. NULL for the supervisor. */
static struct process *find_heir(const struct ledger *ledger, const struct process *process)
{
        /* Bounded, because ids that were reused can make a circle. */
        for (size_t left = ledger->before.processes.count;
             left && (process = sample_find(&ledger->before, process->parent)); left--) {
                struct process *heir = sample_match(&ledger->now, process);

                if (heir)
                        return heir;
        }
        return NULL;
}

/* A process that went with its parent may have been an orphan first, and then a higher ancestor has reaped
 * it. To charge the nearest one would count it twice. */
static uint64_t *find_debtor(struct ledger *ledger, const struct process *gone, uint64_t reaped_ns)
{
        struct process *nearest = find_heir(ledger, gone), *heir = nearest;
        uint64_t debt = time_of(gone);

        if (!nearest)
                return &ledger->owed_ns;
        if (nearest->pid == gone->parent)
                return &nearest->owed_ns;
        for (size_t left = ledger->before.processes.count; heir && left; left--) {
                if (heir->children_ns + rounding() >= heir->owed_ns + debt)
                        return &heir->owed_ns;
                heir = find_heir(ledger, sample_find(&ledger->before, heir->pid));
        }
        return reaped_ns + rounding() >= ledger->owed_ns + debt ? &ledger->owed_ns : &nearest->owed_ns;
}

static void settle(struct ledger *ledger, uint64_t *owed_ns, uint64_t shown_ns)
{
        uint64_t dropped = excess(*owed_ns, shown_ns);

        ledger->dropped_ns += dropped;
        *owed_ns -= dropped;
}

void ledger_look(struct ledger *ledger, struct lineage lineage, uint64_t reaped_ns, bool with_memory)
{
        struct sample sample = { 0 };

        sample_take(&sample, &ledger->now, lineage, with_memory);
        sample_release(&ledger->before);
        ledger->before = ledger->now;
        ledger->now = sample;
        list_each (old, &ledger->before.processes) {
                const struct process *parent = sample_find(&ledger->before, old->parent);
                /* The last look at a parent that has gone too may have included it already. */
                bool in_parent = old->vanishing && parent && !sample_match(&ledger->now, parent);

                if (in_parent || sample_match(&ledger->now, old))
                        continue;
                *find_debtor(ledger, old, reaped_ns) += time_of(old);
                ledger->user_ticks += old->user_ticks;
                ledger->system_ticks += old->system_ticks;
        }
        list_each (process, &ledger->now.processes) {
                if (!process->vanishing)
                        settle(ledger, &process->owed_ns, process->children_ns + rounding());
                ledger->most_resident = MAX(ledger->most_resident, process->resident);
        }
        settle(ledger, &ledger->owed_ns, reaped_ns);
}

uint64_t effort_now(void)
{
        return read_clock(CLOCK_THREAD_CPUTIME_ID);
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

uint64_t ledger_pause(const struct ledger *ledger, uint64_t wanted, uint64_t began)
{
        bool drops = drops_children(&ledger->now) || drops_children(&ledger->before);

        return MAX(drops ? MIN(wanted, CLOSE_PAUSE) : wanted, LOOK_SHARE * (effort_now() - began));
}

uint64_t ledger_follow(struct ledger *ledger, struct lineage lineage, uint64_t reaped_ns)
{
        if (clock_now() < ledger->next_look)
                return ledger->next_look;

        uint64_t began = effort_now();
        if (sample_is_current(&ledger->now)) {
                ledger->pause =
                        MAX(MIN(2 * ledger->pause, LONGEST_PAUSE), RECORD_SHARE * (effort_now() - began));
        } else {
                ledger_look(ledger, lineage, reaped_ns, false);
                ledger->pause = ledger_pause(
                        ledger, MAX(SAMPLE_PERIOD, RECORD_SHARE * (effort_now() - began)), began);
        }
        return ledger->next_look = clock_now() + ledger->pause;
}

uint64_t ledger_total(const struct ledger *ledger, uint64_t reaped_ns)
{
        uint64_t total = reaped_ns + ledger->dropped_ns;

        list_each (process, &ledger->now.processes)
                total += process->vanishing ? 0 : time_of(process);
        return total;
}

void ledger_add_dropped(const struct ledger *ledger, uint64_t *user_ns, uint64_t *system_ns)
{
        uint64_t ticks = ledger->user_ticks + ledger->system_ticks;
        uint64_t in_system = ticks ? ledger->dropped_ns / ticks * ledger->system_ticks : 0;

        *user_ns += ledger->dropped_ns - in_system;
        *system_ns += in_system;
}

void ledger_release(struct ledger *ledger)
{
        sample_release(&ledger->before);
        sample_release(&ledger->now);
        *ledger = (struct ledger){ 0 };
}
