/* A template is a finished sandbox in which nothing runs. Its first process keeps its capabilities, and makes
 * one copy of the sandbox after another, each with new processes, mounts, IPC and directories in memory. The
 * user namespace, the seccomp filter and an untouched network namespace are what the copies save.
 *
 * The next copy is made as soon as the last has ended. It then waits on the template's channel for a
 * MESSAGE_ORDER with a struct supervisor_order. */
#pragma once

#include "backend/order.h"

/* What a template's MESSAGE_READY holds. */
struct template_handles {
        int root;
        int cgroup; /* from cgroup_reserve, or -1 */
};

void describe_template_handles(struct wire *wire, void *handles);

/* In the sandbox, with the filter installed. `user_namespace` is from enter_view. */
_Noreturn void template_serve(struct order *order, int user_namespace);
