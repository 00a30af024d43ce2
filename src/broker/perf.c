/* For --allow-perf: counters on the sandbox's own processes. Those on a whole processor or a cgroup would
 * watch the host, and stay refused whatever the host's settings allow. */
#include <linux/perf_event.h>

#include "broker/rule.h"

static const struct call_rule rules[] = {
        { SYS_perf_event_open, { HAS_BITS(4, PERF_FLAG_PID_CGROUP) }, .error = EACCES },
        { SYS_perf_event_open, { IS_INT(1, -1) }, .error = EACCES },
        { SYS_perf_event_open, .error = 0 },
};

const struct rule_set perf_events = { .rules = rules, .count = COUNT(rules) };
