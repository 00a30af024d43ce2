/* Calls that change another process. Linux allows them between any two processes of one user, and Landlock
 * covers only tracing and signals. */
#include <linux/ioprio.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "broker/landlock/enclosure.h"

/* Positions among the arguments. For the two buffers, 0 says that there is none. */
struct form {
        int process, input, output;
        size_t size; /* of each buffer; 0 if it is the argument before the input */
};

static verdict on_adjustment(struct call *call)
{
        const struct form *form = call->rule->data;
        pid_t process = (pid_t)call->arguments[form->process];
        uint64_t copy[6], input[sizeof(cpu_set_t)] = { 0 }, output[2];

        if (is_callers_process(call, process))
                return VERDICT_CONTINUE;
        memcpy(copy, call->arguments, sizeof copy);
        if (form->input && copy[form->input]) {
                size_t size = form->size ?: (uint32_t)copy[form->input - 1];

                if (size > sizeof input)
                        return -EINVAL;
                if (call_read(call, copy[form->input], input, size) < 0)
                        return -errno;
                copy[form->input] = (uintptr_t)input;
        }
        bool has_output = form->output && copy[form->output];
        if (has_output)
                copy[form->output] = (uintptr_t)output;
        if (!is_enclosed(process))
                return -ESRCH;
        if (syscall(call->number, copy[0], copy[1], copy[2], copy[3]) < 0)
                return -errno;
        return has_output ? verdict_of(call_write(call, call->arguments[form->output], output, form->size))
                          : 0;
}

#define FORM(...)                                              \
        .handler = on_adjustment, .data = &(const struct form) \
        {                                                      \
                __VA_ARGS__                                    \
        }

enum {
        FIRST_SCHEDULING_SIZE = 48, /* of struct sched_attr */
};

static const struct call_rule rules[] = {
        { SYS_prlimit64, { IS_NOT_INT(0, 0) }, FORM(.input = 2, .output = 3, .size = sizeof(struct rlimit)) },
        { SYS_sched_setaffinity, { IS_NOT_INT(0, 0) }, FORM(.input = 2) },
        { SYS_sched_setparam, { IS_NOT_INT(0, 0) }, FORM(.input = 1, .size = sizeof(struct sched_param)) },
        { SYS_sched_setscheduler,
          { IS_NOT_INT(0, 0) },
          FORM(.input = 2, .size = sizeof(struct sched_param)) },
        { SYS_sched_setattr, { IS_NOT_INT(0, 0) }, FORM(.input = 1, .size = FIRST_SCHEDULING_SIZE) },
        { SYS_setpriority, { IS_NOT_INT(0, PRIO_PROCESS) }, .error = EPERM },
        { SYS_setpriority, { IS_NOT_INT(1, 0) }, FORM(.process = 1) },
        { SYS_ioprio_set, { IS_NOT_INT(0, IOPRIO_WHO_PROCESS) }, .error = EPERM },
        { SYS_ioprio_set, { IS_NOT_INT(1, 0) }, FORM(.process = 1) },

        /* The broker could no longer read such a process's paths, so the call succeeds without effect. */
        { SYS_prctl, { IS_INT(0, PR_SET_DUMPABLE), IS_INT(1, 0) }, .is_skipped = true },

        /* What the broker does for a worker would pass by the worker's own rules. It must not rely on them.
         */
        { SYS_landlock_create_ruleset, .error = ENOSYS },
};

const struct rule_set enclosed_processes = { .rules = rules,
                                             .count = COUNT(rules),
                                             .needed_for = "--backend landlock" };
