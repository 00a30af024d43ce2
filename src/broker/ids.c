/* For --as-root. The sandbox has one user and one group, so a change to another can only fail, and installers
 * take that for an error. */
#include "broker/rule.h"

static const struct call_rule rules[] = {
        { SYS_setuid, .is_skipped = true },    { SYS_setgid, .is_skipped = true },
        { SYS_setreuid, .is_skipped = true },  { SYS_setregid, .is_skipped = true },
        { SYS_setresuid, .is_skipped = true }, { SYS_setresgid, .is_skipped = true },
        { SYS_setgroups, .is_skipped = true },
};

const struct rule_set pretended_ids = { .rules = rules, .count = COUNT(rules) };
