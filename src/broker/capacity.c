/* For --memory: answers sysinfo, from which the C library and so the JVM learn the machine's memory. */
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "broker/call.h"

static verdict report_memory(struct call *call)
{
        struct sysinfo figures;

        if (sysinfo(&figures) < 0)
                return VERDICT_CONTINUE;
        figures.totalram = MIN(figures.totalram, call->context->order->memory / figures.mem_unit);
        figures.freeram = MIN(figures.freeram, figures.totalram);
        figures.sharedram = figures.bufferram = figures.totalswap = figures.freeswap = 0;
        /* The kernel's answer does no harm, and it reports a bad address itself. */
        return call_write(call, call->arguments[0], &figures, sizeof figures) < 0 ? VERDICT_CONTINUE : 0;
}

static const struct call_rule rules[] = {
        { SYS_sysinfo, .handler = report_memory },
};

const struct rule_set limited_memory = { .rules = rules, .count = COUNT(rules), .is_quick = true };
