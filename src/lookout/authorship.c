#include "lookout/authorship.h"

#include "base/lookup.h"
#include "lookout/scope.h"
#include "lookout/table.h"

bool only_host_writes(struct sentry *sentry, const char *path)
{
        return scope_has_file(sentry->plan, &sentry->round, path) ||
               covering_protects(&sentry->covering, path);
}

bool is_hosts_name(struct sentry *sentry, const char *path)
{
        return only_host_writes(sentry, path) || json_object_get(sentry->masked_links, path);
}

/* Some file systems count whole seconds. */
static bool is_older_than_worker(struct sentry *sentry, const char *path)
{
        const struct timespec start = sentry->start;
        struct stat status;

        if (!look_up(&sentry->round, path, &status))
                return false;
        if (status.st_ctim.tv_sec != start.tv_sec)
                return status.st_ctim.tv_sec < start.tv_sec;
        return status.st_ctim.tv_nsec && status.st_ctim.tv_nsec < start.tv_nsec;
}

/* A worker can replace a link just as the host can. So behind a masked link, a file in a writable folder is
 * the host's if it is unchanged since the start, and then stays so while the link leads there. */
bool is_hosts_file(struct sentry *sentry, const struct finding *finding)
{
        const char *last = table_text(sentry->masked_links, finding->path);

        if (only_host_writes(sentry, finding->canonical))
                return is_hosts_name(sentry, finding->path);
        if (!last)
                return false;

        const bool is_hosts =
                same(last, finding->canonical) || is_older_than_worker(sentry, finding->canonical);
        table_put_text(&sentry->round, &sentry->masked_links, finding->path,
                       is_hosts ? finding->canonical : "");
        return is_hosts;
}
