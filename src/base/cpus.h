/* Lists of processors. */
#pragma once

#include <sched.h>

#include "base/arena.h"

/* As in 0,2-3. Accepts the whole text or nothing. */
bool parse_cpus(const char *text, cpu_set_t *cpus);

/* In the kernel's own form, with ranges. */
const char *format_cpus(struct arena *arena, const cpu_set_t *cpus);

bool cpus_within(const cpu_set_t *cpus, const cpu_set_t *allowed);
