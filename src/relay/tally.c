#include "relay/tally.h"

#include <stdio.h>
#include <sys/mman.h>

#include "network/protocol.h"
#include "relay/loop.h"

/* A loss this close to the worker's end counts against the launch. */
#define RECENT SECOND

static struct tally *tally;
static struct buffer unsent; /* a type and a string each; bounded, since the tables are */
static struct {
        struct actor forgetting;
        cloche_error error; /* if it has a status */
        uint64_t until;
        bool is_final;
} loss;

static void forget_old_loss(struct actor *actor)
{
        if (loss.is_final || !loss.error.status)
                return;
        if (clock_now() < loss.until)
                actor_wake_at(actor, loss.until);
        else
                loss.error.status = 0;
}

int tally_open(cloche_error *error)
{
        actor_start(&loss.forgetting, forget_old_loss);
        tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, HELPER_TALLY_FD, 0);
        return tally == MAP_FAILED ? fail_errno(error, "cannot map its counters") : 0;
}

void tally_set_busy(bool busy)
{
        tally->busy = busy || unsent.size || loss.error.status;
}

void tally_flush(void)
{
        while (unsent.size) {
                size_t size = strlen(unsent.data + 1);

                if (channel_send(HELPER_CALLER_FD, (unsigned)unsent.data[0], unsent.data + 1, size,
                                 CHANNEL_NO_WAIT) < 0)
                        return;
                buffer_drop(&unsent, size + 2);
        }
}

static void tell(enum helper_message type, const char *line)
{
        buffer_format(&unsent, "%c%s%c", type, line, '\0');
        tally_flush();
}

static struct tally_row *find_row(struct tally_table *table, const char *kind, const char *name)
{
        struct tally_row *row = table->rows;

        /* Cutting it could leave part of a secret, which the caller's redaction would miss. */
        if (strlen(name) >= sizeof row->name)
                name = "(too long to list)";
        for (; row < table->rows + table->size; row++)
                if (same(row->name, name) && same(row->kind, kind))
                        return row;
        if (table->size == TALLY_ROWS)
                return NULL;
        snprintf(row->kind, sizeof row->kind, "%s", kind);
        snprintf(row->name, sizeof row->name, "%s", name);
        return row;
}

/* Gives whether it is news. */
static bool count(struct tally_table *table, const char *kind, const char *name, bool *listed)
{
        struct tally_row *row = find_row(table, kind, name);
        uint64_t times = row ? ++row->count : ++table->unlisted;

        if (row && times == 1)
                table->size++;
        *listed = row;
        if (!row)
                return times == 1;

        const uint64_t round = tally->round;
        bool is_news = times == 1 || row->told_in != round;
        row->told_in = round;
        return is_news;
}

void tally_used(const char *kind, const char *name)
{
        count(&tally->used, kind, name, &(bool){ false });
}

void tally_refused(const char *kind, const char *name, const char *line)
{
        bool listed;

        if (count(&tally->refused, kind, name, &listed) && (line || !listed))
                tell(HELPER_NOTICE, listed ? line : "further network refusals are counted but not shown");
}

void tally_failed(const char *line)
{
        static struct tally_table failed;
        bool listed;

        if (count(&failed, "", line, &listed))
                tell(HELPER_NOTICE, listed ? line : "further network failures are not shown");
}

void tally_lost(const struct endpoint *target, const char *cause)
{
        error_set(&loss.error, 0, "some of what the worker sent to %s:%u has not arrived: %s", target->host,
                  target->port, cause);
        loss.until = clock_now() + RECENT;
        actor_wake(&loss.forgetting);
}

void tally_begin_finishing(void)
{
        loss.is_final = true;
}

void tally_finish(void)
{
        tell(HELPER_FINISHED, loss.error.status ? loss.error.message : "");
}
