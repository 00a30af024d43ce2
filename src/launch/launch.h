/* Launching, as batches, tasks and sessions need it. cloche_spawn is this with no options. */
#pragma once

#include "digest/digest.h"
#include "redact/redact.h"
#include "spec/spec.h"

struct sandbox;
struct sandbox_start;

struct launch_options {
        /* Several launches share the secrets: each gets those that it declares, and is redacted against all.
         */
        bool shared_secrets;
        const struct matcher *matcher; /* of those secrets, to save building it; outlives the worker */
        struct digest_cache *digests;
        cloche_pool *pool; /* may be NULL */

        bool protocol; /* give the worker descriptors 3 and 4 */
};

int launch(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
           cloche_worker **launched, cloche_error *error);

/* Makes every refusal that `launch` would, and acquires nothing. */
int launch_check(const cloche_spec *spec, const cloche_secrets *secrets, const struct launch_options *options,
                 cloche_error *error);

/* The same, for a caller that wants the plan too. Free the sandbox whether or not this succeeds. */
int launch_plan(const struct sandbox_start *start, struct sandbox **sandbox, cloche_error *error);

/* Redacts the error's message, since a path in it may hold a secret. Returns -1. */
int fail_redacted(const cloche_secrets *secrets, cloche_error *error);

/* What the worker's output is redacted against; NULL for nothing. */
const struct matcher *worker_matcher(const cloche_worker *worker);

/* Hands over the caller's ends of descriptors 3 and 4; both are -1 if the worker could not be started. */
void worker_take_protocol(cloche_worker *worker, int *requests, int *answers);

/* Borrowed; NULL until the worker has ended, or if no record was asked for. */
json_t *worker_record(const cloche_worker *worker);
