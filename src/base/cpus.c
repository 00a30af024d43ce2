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

bool cpus_within(const cpu_set_t *cpus, const cpu_set_t *allowed)
{
        cpu_set_t both;

        CPU_AND(&both, cpus, allowed);
        return CPU_EQUAL(&both, cpus);
}
