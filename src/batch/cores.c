#include "batch/cores.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

/* Without a topology, as in some containers, each processor counts as a core. */
static cpu_set_t siblings_of(int cpu)
{
        char path[96], text[256];
        cpu_set_t siblings;

        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
        read_setting(AT_FDCWD, path, text, sizeof text);
        text[strcspn(text, "\n")] = '\0';
        if (!parse_cpus(text, &siblings))
                CPU_ZERO(&siblings);
        return siblings;
}

cpu_set_t cores_usable(void)
{
        cpu_set_t usable = { 0 }, cores = { 0 }, seen = { 0 };

        sched_getaffinity(0, sizeof usable, &usable);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
                if (!CPU_ISSET(cpu, &usable) || CPU_ISSET(cpu, &seen))
                        continue;

                const cpu_set_t siblings = siblings_of(cpu);
                CPU_SET(cpu, &cores);
                CPU_OR(&seen, &seen, &siblings);
        }
        return cores;
}

cpu_set_t cores_pick(const cpu_set_t *cores, uint64_t count, uint64_t start)
{
        const uint64_t total = (uint64_t)CPU_COUNT(cores);
        cpu_set_t picked = { 0 };
        uint64_t position = 0;

        for (int cpu = 0; position < total; cpu++) {
                if (!CPU_ISSET(cpu, cores))
                        continue;
                if ((position + total - start % total) % total < count)
                        CPU_SET(cpu, &picked);
                position++;
        }
        return picked;
}

void cores_give(struct job *job, const cpu_set_t *cores)
{
        cloche_spec *spec;

        for (size_t i = 0; (spec = job_spec_to_run(job, i)); i++) {
                spec->cpus = format_cpus(&spec->arena, cores);
                spec->limits[LIMIT_CPUS] = (uint64_t)CPU_COUNT(cores);
        }
}
