/* The files from which runtimes learn how much memory and how many processors they have. They would otherwise
 * size their heaps and pools for the whole host. broker/capacity.c answers those that ask the kernel. */
#include "plan/steps.h"

#include <inttypes.h>
#include <sys/sysinfo.h>

#include "base/cpus.h"

static void place_file(struct view *view, const char *path, const char *content)
{
        view_place(view, (struct rule){ .kind = RULE_FILE, .target = path, .source = content }, RANK_SYSTEM);
}

/* The text of /proc/meminfo. It has the lines that programs insist on, and shows all of the memory as
 * free. */
static const char *memory_table(struct arena *arena, uint64_t bytes)
{
        static const char *const whole[] = { "MemTotal:", "MemFree:", "MemAvailable:" };
        static const char *const unused[] = { "Buffers:",  "Cached:",    "SwapCached:",  "Active:",
                                              "Inactive:", "SwapTotal:", "SwapFree:",    "Dirty:",
                                              "Shmem:",    "Slab:",      "SReclaimable:" };
        const char *table = "";

        for (size_t i = 0; i < COUNT(whole) + COUNT(unused); i++)
                table = arena_format(arena, "%s%-15s %8" PRIu64 " kB\n", table,
                                     i < COUNT(whole) ? whole[i] : unused[i - COUNT(whole)],
                                     i < COUNT(whole) ? bytes / 1024 : 0);
        return table;
}

static void show_memory(struct view *view, uint64_t limit)
{
        const char *bytes = arena_format(view->arena, "%" PRIu64 "\n", limit);
        struct sysinfo host;

        if (sysinfo(&host) == 0 && limit < (uint64_t)host.totalram * host.mem_unit)
                place_file(view, "/proc/meminfo", memory_table(view->arena, limit));
        if (!view_is_free(view, "/sys/fs/cgroup"))
                return;
        /* A runtime looks for the cgroup version that the host uses, so the files of both versions are
         * given. */
        place_file(view, "/sys/fs/cgroup/memory.max", bytes);
        place_file(view, "/sys/fs/cgroup/memory.high", "max\n");
        place_file(view, "/sys/fs/cgroup/memory/memory.limit_in_bytes", bytes);
        place_file(view, "/sys/fs/cgroup/memory/memory.soft_limit_in_bytes", bytes);
}

/* The files in /sys are left out where the user has put a grant or a volume. */
void show_capacity(struct planner *planner)
{
        const cloche_spec *spec = planner->spec;
        struct view *view = &planner->view;
        cpu_set_t cpus;

        if (spec->limits[LIMIT_MEMORY] != UNLIMITED)
                show_memory(view, spec->limits[LIMIT_MEMORY]);
        if (spec->cpus && parse_cpus(spec->cpus, &cpus) && view_is_free(view, "/sys/devices/system"))
                place_file(view, "/sys/devices/system/cpu/online",
                           arena_format(view->arena, "%s\n", format_cpus(view->arena, &cpus)));
}
