/* What datasets and attempts share: roles, their secrets, and the folder that they fill. */
#pragma once

#include <stdatomic.h>

#include "base/errand.h"
#include "session/session.h"
#include "task/folder.h"
#include "task/options.h"

#define RECEIPT_NAME "receipt.json"

struct role {
        const char *name;
        cloche_spec *spec;
        string_list files; /* its launch files */
        bool imports_secrets;
        cloche_session *session;
        _Atomic(cloche_worker *) worker; /* stays until the task is freed, so that cancelling is safe */
};

struct task_kind {
        const char *document;          /* the name of the file that it writes */
        const struct setting *options; /* first come the two roles */
        int (*run)(cloche_task *task, cloche_error *error);
};

struct cloche_task {
        const struct task_kind *kind;
        struct arena arena;
        struct role roles[ROLE_COUNT];
        const char *out, *dataset;
        json_t *parameters; /* NULL unless given */
        atomic_bool cancelled;

        struct errands errands; /* the run is one */
        struct errand run;
        bool has_started;

        const cloche_secrets *secrets; /* borrowed during the run */
        struct filter filter;
        struct digest_cache *digests;
        bool is_one_of_many;
        struct folder folder;
        struct buffer document;
        struct buffer printed_metrics; /* a plain evaluator's output, before redaction */
        bool published;
};

/* Fails once the task is cancelled. */
int task_go_on(const cloche_task *task, cloche_error *error);

/* Refuses a path that JSON cannot hold. */
int check_nameable(const char *path, cloche_error *error);

/* Creates the folder, and in it the directory that a worker will fill. */
int task_begin(cloche_task *task, const char *name, const char **path, cloche_error *error);

/* Inspects and hashes that directory. */
int task_inspect(cloche_task *task, const char *path, struct digest *digest, cloche_error *error);

/* Fails if the tree's hash is not `expected`, saying "PATH `change`". */
int task_verify(cloche_task *task, const char *path, const char *expected, cloche_error_kind kind,
                const char *change, cloche_error *error);

/* New references to the parameters, for a worker and for a document. NULL when memory runs out. */
json_t *task_parameters(const cloche_task *task);
json_t *task_public_parameters(const cloche_task *task);

/* Makes a message fit to keep: redacted, and with the folder's final name. */
void task_tidy_error(const cloche_task *task, cloche_error *error);

/* Takes over `document`, writes it, and lets the folder appear. */
int task_publish(cloche_task *task, json_t *document, cloche_error *error);
