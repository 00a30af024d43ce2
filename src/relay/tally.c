#include "relay/tally.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/text.h"
#include "network/protocol.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally *tally;

int tally_open(int fd, cloche_error *error)
{
        tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        return tally == MAP_FAILED ? fail_errno(error, "cannot map its counters") : 0;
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

/* Gives the new count. */
static uint64_t count(struct tally_table *table, const char *kind, const char *name, bool *listed)
{
        pthread_mutex_lock(&lock);
        struct tally_row *row = find_row(table, kind, name);
        uint64_t times = row ? ++row->count : ++table->unlisted;

        if (row && times == 1)
                table->size++;
        pthread_mutex_unlock(&lock);
        *listed = row;
        return times;
}

void tally_used(const char *kind, const char *name)
{
        count(&tally->used, kind, name, &(bool){ false });
}

void tally_refused(const char *kind, const char *name, const char *line)
{
        bool listed;

        if (count(&tally->refused, kind, name, &listed) == 1)
                notify_caller(listed ? line : "further network refusals are counted but not shown");
}

void tally_failed(const char *line)
{
        static struct tally_table failed;
        bool listed;

        if (count(&failed, "", line, &listed) == 1)
                notify_caller(listed ? line : "further network failures are not shown");
}

void tally_delivered(void)
{
        tally->delivered = true;
}

void notify_caller(const char *line)
{
        send(HELPER_NOTICE_FD, line, strlen(line), MSG_NOSIGNAL);
}
