/* What datasets and attempts share: roles, their secrets, and the folder that they fill. */
#pragma once

#include <stdatomic.h>

#include "session/session.h"
#include "spec/settings.h"
#include "task/folder.h"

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

extern const struct setting dataset_options[], attempt_options[];

struct cloche_task {
        const struct task_kind *kind;
        struct arena arena;
        struct role roles[2];
        const char *out, *dataset;
        json_t *parameters;         /* NULL unless given */
        void (*before_start)(void); /* called before anything is created; may be NULL */
        atomic_bool cancelled;
        bool has_run;

        const cloche_secrets *secrets; /* borrowed during the run */
        struct filter filter;
        struct digest_cache *digests;
        struct folder folder;
        struct buffer document;
        struct buffer printed_metrics; /* a plain evaluator's output, before redaction */
        bool published;
};

DEFINE_SCOPED(cloche_task *, cloche_task_free)

/* task.c */

cloche_task *task_new(const struct task_kind *kind);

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

/* role.c */

/* Tells the roles where the two directories are, makes every refusal of every role, and builds the filter. */
int roles_prepare(cloche_task *task, const char *dataset, const char *result, cloche_error *error);

/* Masks `path`, outside the role's identity. */
void role_hide(struct role *role, const char *path);

/* Shows `path`, which its identity knows only by the placeholder. */
void role_grant(struct role *role, const char *path, const char *placeholder, bool writable);

/* Lets a role that runs as another user of the host fill `path`. */
int role_own(const struct role *role, const char *path, cloche_error *error);

/* Hands the parameters to a plain worker. */
int role_pass_parameters(const cloche_task *task, struct role *role, cloche_error *error);

/* Launches it and, unless it is plain, greets it. */
int role_start(cloche_task *task, struct role *role, cloche_error *error);

/* As session_call; does nothing for a plain worker. */
int role_call(struct role *role, json_t *request, json_t **answer, cloche_error *error);

/* Waits for its end, which must be a success. */
int role_finish(struct role *role, cloche_error *error);

/* Ends it if it still runs. */
void role_stop(struct role *role);

/* Borrowed; JSON's null if it has not run. */
json_t *role_record(const struct role *role);

/* conceal.c */

/* Keeps a role from writing to the data and from reading the receipt, whose parameters may give answers away.
 */
int guard_dataset(struct role *role, const char *data, cloche_error *error);

/* Masks the evaluator's files in the implementation's view, but never the whole of `data`, nor `result`. */
int conceal_evaluator(const struct role *evaluator, struct role *implementation, const char *data,
                      const char *result, cloche_error *error);

/* Masks the env files of `owner`, which give it something secret, in the view of a role that does not name
 * them. */
void conceal_env_files(const struct role *owner, struct role *other);
