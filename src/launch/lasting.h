/* The library's own access to lasting sandboxes. */
#pragma once

#include "launch/worker.h"

struct cloche_sandbox {
        cloche_worker *life;
        cloche_secrets *secrets; /* each command gets their values anew, so the supervisor keeps none */
        _Atomic size_t holders;  /* counts the caller, and each command's worker */
};

/* What a worker has of its own in a sandbox that it does not own. */
struct tenant {
        cloche_sandbox *lasting;
        struct plan plan;
        struct link link;
        bool is_detached;        /* its caller waits only for its start, and gets no result */
        struct matcher *matcher; /* if it has imported more values to hide than the sandbox */
};

int lasting_start(const cloche_spec *spec, const cloche_secrets *secrets,
                  const struct launch_options *options, cloche_sandbox **started, cloche_error *error);

/* The steps of cloche_sandbox_exec. Between them the streams are opened, and worker_begin follows. */
int lasting_plan_command(const cloche_sandbox *lasting, const cloche_spec *command,
                         struct stream_wishes wishes, struct digest_cache *digests, cloche_worker **planned,
                         cloche_error *error);
int lasting_send_command(cloche_worker *worker, cloche_error *error);

/* At a command's end. What it left in the background would get SIGPIPE if nobody read its output. */
void tenant_leave_output(cloche_worker *worker);

void tenant_free(struct tenant *tenant);
