/* Rules as a seccomp filter. A launch chooses its rules, and libseccomp would take longer to compile them
 * than all the rest of the launch takes. */
#pragma once

#include <linux/filter.h>

#include "broker/rule.h"

typedef LIST(struct sock_filter) filter_program;

/* Two calls meet no rule if `password` follows their own arguments: sendmsg, with which a new worker sends
 * its listener to the broker, and perf_event_open, with which the supervisor measures a tree. 0 is no
 * password. */
filter_program filter_compile(struct arena *arena, const call_rule_list *rules, uint64_t password);

/* Sets no_new_privs too. With `listens`, returns the listener. Makes only system calls, and sets errno. */
int filter_install(const filter_program *program, bool listens);

/* Whether the filter would apply the rule to a call with these arguments. */
bool rule_matches(const struct call_rule *rule, const uint64_t arguments[6]);
