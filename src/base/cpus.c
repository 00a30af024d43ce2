#include "base/cpus.h"

#include <stdlib.h>

static bool parse_cpu(const char **text, unsigned long *cpu)
{
        char *end;

        if (**text < '0' || **text > '9')
                return false;
        *cpu = strtoul(*text, &end, 10);
        *text = end;
        return *cpu < CPU_SETSIZE;
}

bool parse_cpus(const char *text, cpu_set_t *cpus)
{
        CPU_ZERO(cpus);
        do {
                unsigned long first, last;

                if (!parse_cpu(&text, &first))
                        return false;
                last = first;
                if (*text == '-' && (text++, !parse_cpu(&text, &last) || last < first))
                        return false;
                while (first <= last) {
                        CPU_SET(first, cpus);
                        first++;
                }
        } while (*text++ == ',');
        return !text[-1];
}

const char *format_cpus(struct arena *arena, const cpu_set_t *cpus)
{
        const char *text = "";

        for (int first = 0, last; first < CPU_SETSIZE; first = last + 1) {
                last = first;
                if (!CPU_ISSET(first, cpus))
                        continue;
                while (CPU_ISSET(last + 1, cpus))
                        last++;
                text = arena_format(arena, last > first ? "%s%s%d-%d" : "%s%s%d", text, *text ? "," : "",
                                    first, last);
        }
        return text;
}

bool cpus_within(const cpu_set_t *cpus, const cpu_set_t *allowed)
{
        cpu_set_t both;

        CPU_AND(&both, cpus, allowed);
        return CPU_EQUAL(&both, cpus);
}
