/* Cloche launches workers that inherit nothing and leak nothing.
 *
 * A function that takes `error` returns -1 and fills in `error` if it fails. Otherwise it returns 0, unless
 * its comment says more. The library does not print, exit, fork its host, install signal handlers or keep
 * global state. Any number of threads may share a handle that they pass as const; any other handle belongs to
 * one thread at a time. Each `_free` accepts NULL. */
#ifndef CLOCHE_H
#define CLOCHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

const char *cloche_version(void);

/* Errors */

enum {
        CLOCHE_STATUS_TIMEOUT = 124,
        CLOCHE_STATUS_FAILED = 125,
        CLOCHE_STATUS_NOT_EXECUTABLE = 126,
        CLOCHE_STATUS_NOT_FOUND = 127,
};

/* Later versions may add kinds. */
typedef enum cloche_error_kind {
        CLOCHE_ERROR_REFUSED = 1, /* a setting, a file that it names, a secret or the call itself is wrong */
        CLOCHE_ERROR_NOT_FOUND,   /* the worker's program or its interpreter is missing */
        CLOCHE_ERROR_NOT_EXECUTABLE, /* one of them cannot be executed */
        CLOCHE_ERROR_UNSUPPORTED,    /* this host lacks or forbids what the launch needs */
        CLOCHE_ERROR_SYSTEM,         /* something ran out or broke: a system call, an engine, a helper */
        CLOCHE_ERROR_CANCELLED,
        CLOCHE_ERROR_TIMEOUT,  /* the worker of a session or a task took too long */
        CLOCHE_ERROR_PROTOCOL, /* it broke the protocol, or the rules of its role */
        CLOCHE_ERROR_WORKER,   /* it failed: it ended early or badly, or answered with an error */
} cloche_error_kind;

typedef struct cloche_error {
        int status;         /* what the command would exit with */
        int number;         /* the errno behind it, or 0 */
        char message[1012]; /* the cause and the remedy on one line; never a variable's value */
        cloche_error_kind kind;
} cloche_error;

/* Options: the tables behind the `_set` calls, for a host's own parser, help or keywords */

/* The heading that help shows an option under. Later versions may add groups. */
typedef enum cloche_group {
        CLOCHE_GROUP_OWN = 0, /* of one command only */
        CLOCHE_GROUP_ENVIRONMENT = 1 << 0,
        CLOCHE_GROUP_SECRETS = 1 << 1,
        CLOCHE_GROUP_SANDBOX = 1 << 2,
        CLOCHE_GROUP_NETWORK = 1 << 3,
        CLOCHE_GROUP_EXEC = 1 << 4,
        CLOCHE_GROUP_LIMITS = 1 << 5,
        CLOCHE_GROUP_OUTPUT = 1 << 6,
        CLOCHE_GROUP_LAUNCH = 1 << 7,
        CLOCHE_GROUP_SESSION = 1 << 8,
        CLOCHE_GROUPS_OF_RUN = CLOCHE_GROUP_SESSION - 1,
        /* What a batch passes on to each of its jobs. */
        CLOCHE_GROUPS_OF_JOBS = CLOCHE_GROUPS_OF_RUN & ~(CLOCHE_GROUP_SECRETS | CLOCHE_GROUP_LAUNCH),
} cloche_group;

typedef struct cloche_option {
        const char *name;  /* without its dashes */
        const char *value; /* its placeholder in help, or its choices as a|b; NULL for a flag */
        const char *help;
        char letter; /* of its short form, or 0 */
        cloche_group group;
} cloche_option;

/* Each lists the options of one kind of handle, from index 0 on. Past the last one, `name` is NULL. */
cloche_option cloche_spec_option(size_t index);
cloche_option cloche_batch_option(size_t index);
cloche_option cloche_suite_option(size_t index);
cloche_option cloche_dataset_option(size_t index);
cloche_option cloche_attempt_option(size_t index);

/* Specs: what to launch */

typedef struct cloche_spec cloche_spec;

/* NULL when memory runs out. */
cloche_spec *cloche_spec_new(void);
void cloche_spec_free(cloche_spec *spec);

/* The copy and the original can be changed or freed independently. They share the connected descriptors. NULL
 * when memory runs out. */
cloche_spec *cloche_spec_copy(const cloche_spec *spec);

/* Applies one long option of `cloche run`, named without its dashes: ("env", "TOKEN={secret}"),
 * ("timeout", "30s"), ("no-exec", NULL). */
int cloche_spec_set(cloche_spec *spec, const char *option, const char *value, cloche_error *error);

/* Whether a call or a launch file has given this option. */
bool cloche_spec_has(const cloche_spec *spec, const char *option);

/* The program and its arguments, ended by NULL. */
int cloche_spec_command(cloche_spec *spec, const char *const command[], cloche_error *error);

/* Applies a launch file, from disk ("-" is standard input) or from memory. Its relative paths start at its
 * own folder, or at `folder` (NULL for the working directory). */
int cloche_spec_load(cloche_spec *spec, const char *path, cloche_error *error);

/* Gives what `cloche presets --json` prints, to be released with free(). The option "preset" applies one. */
int cloche_preset_list(char **json, cloche_error *error);
int cloche_spec_parse(cloche_spec *spec, const char *json, size_t size, const char *folder,
                      cloche_error *error);

/* Validates the spec and gives {"identity", "launch"} as JSON, to be released with free(). Starts nothing. */
int cloche_plan(const cloche_spec *spec, char **json, cloche_error *error);

/* Secrets: values go in, and only names come out */

typedef struct cloche_secrets cloche_secrets;

/* NULL when memory runs out. */
cloche_secrets *cloche_secrets_new(void);
void cloche_secrets_free(cloche_secrets *secrets);

/* Binds a copy of the value. */
int cloche_secrets_bind(cloche_secrets *secrets, const char *name, const void *value, size_t size,
                        cloche_error *error);

/* Binds NAME, NAME=env:VAR, NAME=file:PATH or NAME=fd:N. */
int cloche_secrets_read(cloche_secrets *secrets, const char *binding, cloche_error *error);

/* Binds every entry of an env file. */
int cloche_secrets_load(cloche_secrets *secrets, const char *path, cloche_error *error);

size_t cloche_secrets_count(const cloche_secrets *secrets);

/* NULL past the last one. */
const char *cloche_secrets_name(const cloche_secrets *secrets, size_t index);

/* An option with its value, as cloche_spec_set takes them. */
typedef struct cloche_argument {
        const char *option, *value;
} cloche_argument;

/* Applies options together, as `cloche run` does: launch files first, and then the rest in order.
 *
 * A secret option, such as ("secret", "TOKEN=file:token.txt"), binds no value here. It only has the file
 * masked and kept out of the identity. The values are in `bound`, which may be NULL for a plan. Each secret
 * in `bound` is declared as a variable, unless an option says otherwise or a launch file does the
 * declaring. */
int cloche_spec_configure(cloche_spec *spec, const cloche_argument arguments[], size_t count,
                          const cloche_secrets *bound, cloche_error *error);

/* Redaction without a launch */

#define CLOCHE_NO_LIMIT UINT64_MAX

typedef struct cloche_redactor cloche_redactor;

/* Takes filtered bytes. Returns 0, or -1 with errno set. */
typedef int (*cloche_sink)(void *context, const void *data, size_t size);

/* A sink that writes everything to the descriptor that `fd` points to. */
int cloche_fd_sink(void *fd, const void *data, size_t size);

typedef struct cloche_counts {
        uint64_t total_bytes;    /* of the raw stream */
        uint64_t retained_bytes; /* given to the sink */
        uint64_t redactions;
        bool truncated;
} cloche_counts;

/* `limit` acts as --log-limit. The redactor keeps no reference to `secrets`, which may be NULL. */
int cloche_redactor_new(const cloche_secrets *secrets, uint64_t limit, cloche_sink sink, void *context,
                        cloche_redactor **redactor, cloche_error *error);
void cloche_redactor_free(cloche_redactor *redactor);

/* Takes more of the stream, and passes on all that can no longer become part of a secret. */
int cloche_redactor_write(cloche_redactor *redactor, const void *data, size_t size, cloche_error *error);

/* For a stream whose writer may be waiting for an answer. cloche_redactor_timeout gives a time-out for
 * poll(2) in milliseconds, or -1. If no input comes in that time, call cloche_redactor_pause. It passes on
 * the complete lines, and as much of the rest as is safe. */
int cloche_redactor_timeout(const cloche_redactor *redactor);
int cloche_redactor_pause(cloche_redactor *redactor, cloche_error *error);

/* Ends the stream and passes on what was held back. */
int cloche_redactor_finish(cloche_redactor *redactor, cloche_error *error);
cloche_counts cloche_redactor_counts(const cloche_redactor *redactor);

/* Workers */

typedef struct cloche_worker cloche_worker;

typedef enum cloche_stream {
        CLOCHE_STDIN,
        CLOCHE_STDOUT,
        CLOCHE_STDERR,
} cloche_stream;

typedef enum cloche_reason {
        CLOCHE_EXITED,
        CLOCHE_SIGNALED,
        CLOCHE_TIMEOUT,
        CLOCHE_CANCELLED,
        CLOCHE_LIMIT,
        CLOCHE_LAUNCH_FAILED,
} cloche_reason;

typedef struct cloche_output {
        cloche_counts counts;
        const char
                *text; /* what was captured, redacted and followed by a NUL; empty for a connected stream */
        size_t size;
} cloche_output;

/* Owned by its worker. Later versions add fields at the end only. */
typedef struct cloche_result {
        cloche_reason reason;
        int status;        /* what `cloche run` would exit with */
        int exit_code;     /* the worker's own, or -1 */
        int signal;        /* the one that ended it, or 0 */
        const char *limit; /* for CLOCHE_LIMIT, the option that ended it; else NULL */
        uint64_t wall_ns, user_ns, system_ns, max_rss_bytes;
        cloche_output out, err;
        const char *record; /* as JSON, if the launch asked for one; else NULL */
} cloche_result;

/* Feeds the worker from `fd`, or sends its redacted output there. The worker never holds `fd` itself; close
 * it after the worker's end. Without this call, input is empty and output is captured. */
int cloche_spec_connect(cloche_spec *spec, cloche_stream stream, int fd, cloche_error *error);

/* Feeds the worker a copy of the bytes, in place of a descriptor. */
int cloche_spec_feed(cloche_spec *spec, const void *data, size_t size, cloche_error *error);

/* Has cloche_poll give the redacted output to `sink`, in place of a descriptor; NULL captures it again. If
 * both streams have the same sink and context, they are merged in order. A sink that fails with EPIPE acts as
 * a reader that has left. On its own worker, a sink may call only cloche_cancel and cloche_signal. */
int cloche_spec_on_output(cloche_spec *spec, cloche_stream stream, cloche_sink sink, void *context,
                          cloche_error *error);

/* Receives a hint or a network refusal: one redacted line without a line break, valid during the call. */
typedef void (*cloche_notice_handler)(void *context, const char *line);

/* Gives notices to `handler`, from cloche_spawn and cloche_poll, and not to the worker's standard error. */
void cloche_spec_on_notice(cloche_spec *spec, cloche_notice_handler handler, void *context);

/* Asks for a record in the result. The program and the inputs are then hashed before it starts. */
void cloche_spec_keep_record(cloche_spec *spec);

/* Checks the spec and the secrets (NULL for none), and starts the worker without waiting for it to come up. A
 * later failure gives a result with CLOCHE_LAUNCH_FAILED. The worker keeps no reference to either argument,
 * and outlives the thread that spawned it. */
int cloche_spawn(const cloche_spec *spec, const cloche_secrets *secrets, cloche_worker **worker,
                 cloche_error *error);

/* Kills what still runs, and returns when the tree and the private directory are gone. */
void cloche_worker_free(cloche_worker *worker);

/* Becomes readable when cloche_poll has work to do. */
int cloche_worker_fd(const cloche_worker *worker);

/* Moves input and output, waiting up to `timeout_ms` (-1 for ever) for the worker's end. Returns 0 while it
 * runs and 1 once it has ended. -1 means that it has ended and Cloche failed: it could not be started, or its
 * output or record could not be written. */
int cloche_poll(cloche_worker *worker, int timeout_ms, cloche_error *error);

/* Polls until the worker has ended. */
int cloche_wait(cloche_worker *worker, cloche_error *error);

/* Sends TERM to the whole tree, and KILL after the grace period. Safe from any thread or signal handler. */
void cloche_cancel(const cloche_worker *worker);

/* Signals the worker's process group; false if it has ended. For a worker with a terminal, SIGWINCH passes on
 * the size of the caller's. Safe from any thread or signal handler. */
bool cloche_signal(const cloche_worker *worker, int signal);

/* For a host that has been asked to end. From now on, if the output's reader stalls after the worker has
 * ended, the rest is dropped so that the result and the record still come. Safe in a signal handler. */
void cloche_hurry(cloche_worker *worker);

/* Whether Ctrl-C was typed into the worker's terminal. The host gets no SIGINT for that. */
bool cloche_worker_interrupted(const cloche_worker *worker);

/* Job control. cloche_poll returns early when the worker's main process stops. To stop along with it, call
 * cloche_suspend, which gives the caller's terminal back. Then stop the host, and call cloche_resume when it
 * continues. */
bool cloche_worker_stopped(const cloche_worker *worker);
bool cloche_worker_has_terminal(const cloche_worker *worker);
void cloche_suspend(cloche_worker *worker);
void cloche_resume(cloche_worker *worker);

/* The record's `worker_environment` as JSON, to be released with free(). */
int cloche_worker_environment(const cloche_worker *worker, char **json, cloche_error *error);

/* NULL until the worker has ended. */
const cloche_result *cloche_worker_result(const cloche_worker *worker);

/* Lasting sandboxes: many commands that share files, a loopback and processes in the background */

typedef struct cloche_sandbox cloche_sandbox;

/* Builds the sandbox of a spec that has no program, and returns when it takes commands. The spec's time-out
 * bounds its life, and its limits hold for all its processes together. It keeps copies of both arguments, and
 * ends with this process. */
int cloche_sandbox_start(const cloche_spec *spec, const cloche_secrets *secrets, cloche_sandbox **sandbox,
                         cloche_error *error);

/* Kills what still runs, and returns when it is gone. Workers that were started in it stay valid. */
void cloche_sandbox_free(cloche_sandbox *sandbox);

/* As cloche_spawn, in the sandbox. `command` has a program and streams, and of the options only env,
 * env-file, public, override, workdir, timeout, log-limit, tty, no-tty and record. What the command leaves in
 * the background goes on, and its later output is dropped. Any number of threads may call this at once. */
int cloche_sandbox_exec(const cloche_sandbox *sandbox, const cloche_spec *command, cloche_worker **worker,
                        cloche_error *error);

/* As for a worker. A sandbox needs polling only to get its notices and to learn of its end. Stopping sends
 * TERM to all its processes, and KILL after the grace period. */
int cloche_sandbox_fd(const cloche_sandbox *sandbox);
int cloche_sandbox_poll(cloche_sandbox *sandbox, int timeout_ms, cloche_error *error);
void cloche_sandbox_stop(const cloche_sandbox *sandbox);
const cloche_result *cloche_sandbox_result(const cloche_sandbox *sandbox);

/* Named sandboxes: lasting ones that the user's other processes reach, as with `cloche exec` */

typedef struct cloche_keeper cloche_keeper;

/* Claims the name and starts a sandbox as cloche_sandbox_start does. It ends after `idle_ns` without
 * commands, unless that is 0. The spec's log limit is the size of its log. */
int cloche_keeper_start(const char *name, const cloche_spec *spec, const cloche_secrets *secrets,
                        uint64_t idle_ns, cloche_keeper **keeper, cloche_error *error);

/* Kills what still runs, and returns when it is gone. Only then does a cloche_named_stop return. */
void cloche_keeper_free(cloche_keeper *keeper);

/* As for a sandbox, but callers are served only while it is polled. */
int cloche_keeper_fd(const cloche_keeper *keeper);
int cloche_keeper_poll(cloche_keeper *keeper, int timeout_ms, cloche_error *error);
void cloche_keeper_stop(const cloche_keeper *keeper);

/* The following calls wait for the keeper, so the thread that polls it must not make them. For an unknown
 * name, the error's number is ENOENT. */

/* As cloche_sandbox_exec, but what the keeper refuses may come as a result with CLOCHE_LAUNCH_FAILED. What
 * the command leaves in the background writes to the log. */
int cloche_named_exec(const char *name, const cloche_spec *command, cloche_worker **worker,
                      cloche_error *error);

/* Returns once the program runs, with no input and with its output going to the log. */
int cloche_named_detach(const char *name, const cloche_spec *command, cloche_error *error);

/* Gives the log to `sink`; with `follow`, until the sandbox ends or the sink fails. */
int cloche_named_logs(const char *name, bool follow, cloche_sink sink, void *context, cloche_error *error);

/* Gives what `cloche ps --json` prints, to be released with free(). */
int cloche_named_list(char **json, cloche_error *error);

/* Stops the sandbox, and returns when it is gone. */
int cloche_named_stop(const char *name, cloche_error *error);

/* Pools: a fresh sandbox for each worker, from a warm template */

typedef struct cloche_pool cloche_pool;

/* NULL when memory runs out. Workers may outlive their pool. */
cloche_pool *cloche_pool_new(void);
void cloche_pool_free(cloche_pool *pool);

/* Makes the same promises as cloche_spawn, and is faster once the pool has seen launches with the same view.
 * Any number of threads may call this at once. */
int cloche_pool_spawn(cloche_pool *pool, const cloche_spec *spec, const cloche_secrets *secrets,
                      cloche_worker **worker, cloche_error *error);

/* Sessions: requests to a worker, and its answers */

typedef struct cloche_session cloche_session;

/* The most bytes in a request or an answer, without the line end. */
#define CLOCHE_LONGEST_LINE ((size_t)1 << 20)

/* Owned by its session, and valid until the next call on it. Later versions add fields at the end only. */
typedef struct cloche_answer {
        bool ok;          /* false for the worker's error answer, which leaves the session usable */
        const char *json; /* the whole object on one line, followed by a NUL */
        size_t size;
} cloche_answer;

/* Starts the worker as cloche_spawn does, and exchanges `hello` with it. `role` is NULL for "worker". */
int cloche_session_open(const cloche_spec *spec, const cloche_secrets *secrets, const char *role,
                        cloche_session **session, cloche_error *error);

/* Kills what still runs, as cloche_worker_free does. */
void cloche_session_free(cloche_session *session);

/* Sends a JSON object that has a `method` and no `id`, and waits for the answer, which is redacted. A
 * malformed request is not sent. After any other failure the worker has ended and has a result. */
int cloche_session_request(cloche_session *session, const char *request, const cloche_answer **answer,
                           cloche_error *error);

/* The same, but the answer is as the worker wrote it, with any secret in it. */
int cloche_session_request_unredacted(cloche_session *session, const char *request,
                                      const cloche_answer **answer, cloche_error *error);

/* Sends `shutdown` and waits for the worker's end. Its exit status is in its result. */
int cloche_session_close(cloche_session *session, cloche_error *error);

/* The same steps without waiting, for an event loop. Each begins a turn, which cloche_session_poll then
 * carries on; one turn is under way at a time. A session whose `hello` fails is still the caller's to free.
 */
int cloche_session_start(const cloche_spec *spec, const cloche_secrets *secrets, const char *role,
                         cloche_session **session, cloche_error *error);
int cloche_session_send(cloche_session *session, const char *request, size_t size, cloche_error *error);
int cloche_session_send_unredacted(cloche_session *session, const char *request, size_t size,
                                   cloche_error *error);
int cloche_session_shutdown(cloche_session *session, cloche_error *error);

/* Becomes readable when cloche_session_poll has work to do. */
int cloche_session_fd(const cloche_session *session);

/* Carries the turn on and moves the worker's output, waiting up to `timeout_ms` (-1 for ever). Returns 1 when
 * the turn has ended or none is under way. Returns 0 while it goes on, and early if the worker stops. After
 * -1 the worker has ended and has a result. `answer` may be NULL; it gets a request's answer from the call
 * that ends the turn, and NULL from any other. */
int cloche_session_poll(cloche_session *session, int timeout_ms, const cloche_answer **answer,
                        cloche_error *error);

/* Owned by the session: for its environment and result, to cancel it, and to poll it between requests. */
cloche_worker *cloche_session_worker(const cloche_session *session);

/* Tasks: workers in their roles, and a folder with the proof of what ran */

typedef struct cloche_task cloche_task;

/* As `cloche dataset` and `cloche attempt`. NULL when memory runs out. */
cloche_task *cloche_dataset_new(void);
cloche_task *cloche_attempt_new(void);
void cloche_task_free(cloche_task *task);

/* Applies one of the command's own options, named without its dashes: ("evaluator", "score.json"),
 * ("params", "{}"), ("out", "first"). */
int cloche_task_set(cloche_task *task, const char *option, const char *value, cloche_error *error);

/* The spec of a role, owned by the task, to fill or amend. NULL if the task has no such role. */
cloche_spec *cloche_task_spec(cloche_task *task, const char *role);

/* Runs the roles, each with the secrets that it declares. A task runs once. */
int cloche_task_run(cloche_task *task, const cloche_secrets *secrets, cloche_error *error);

/* The same without waiting. The task runs on a thread of its own, so until it ends, keep `secrets` and change
 * neither the environment nor the roles' specs. Freeing a running task kills its worker. */
int cloche_task_start(cloche_task *task, const cloche_secrets *secrets, cloche_error *error);

/* Becomes readable when cloche_task_poll has work to do. */
int cloche_task_fd(const cloche_task *task);

/* Waits up to `timeout_ms` (-1 for ever) for its end. Returns 0 while it runs, 1 after a success, and -1 as
 * cloche_task_run would. */
int cloche_task_poll(cloche_task *task, int timeout_ms, cloche_error *error);

/* Makes the task fail and leave no folder. Safe from any thread or signal handler. */
void cloche_task_cancel(cloche_task *task);

/* The receipt or the attempt record as JSON, owned by the task; NULL unless its folder has appeared. */
const char *cloche_task_document(const cloche_task *task);

/* Batches: many launches, here or on Slurm */

typedef struct cloche_batch cloche_batch;

/* The file in the output directory that has a line for each job. */
#define CLOCHE_RESULTS_NAME "results.jsonl"

/* Later versions add fields at the end only. */
typedef struct cloche_progress {
        size_t total;
        size_t skipped; /* had succeeded in an earlier run */
        size_t running, succeeded, failed;
        /* The failed jobs that have a verdict. Both counts include the verdicts that "resume" has kept. */
        size_t rejected;
} cloche_progress;

/* Lasts until the observer returns. Later versions add fields at the end only. */
typedef struct cloche_job_result {
        const char *name;
        size_t line;
        const char *failure;           /* what went wrong, in words; NULL for a success */
        const char *out_log, *err_log; /* below the output directory */
        const char *record;            /* its line of results.jsonl */
        const char *verdict;           /* such as "accepted"; NULL unless the job has "expect" and ran */
} cloche_job_result;

typedef void (*cloche_observer)(void *context, const cloche_job_result *result);

/* NULL when memory runs out. */
cloche_batch *cloche_batch_new(void);

/* Kills the jobs that still run; they get no result. */
void cloche_batch_free(cloche_batch *batch);

/* Applies one long option of `cloche batch`, named without its dashes: ("out", "results"), ("jobs", "8"),
 * ("resume", NULL), ("timeout", "1h"). Secrets are given to cloche_batch_start. */
int cloche_batch_set(cloche_batch *batch, const char *option, const char *value, cloche_error *error);

/* Takes a copy of the jobs, one launch a line, from disk ("-" is standard input) or from memory. Their
 * relative paths start at the file's folder, or at `folder` (NULL for the working directory). */
int cloche_batch_load(cloche_batch *batch, const char *path, cloche_error *error);
int cloche_batch_parse(cloche_batch *batch, const char *lines, size_t size, const char *folder,
                       cloche_error *error);

/* In place of jobs, takes the attempts that a suite's file describes. The batch then has the options of
 * `cloche suite`. Polling makes the datasets, and only then validates the attempts. */
int cloche_batch_load_suite(cloche_batch *batch, const char *path, cloche_error *error);

/* The observer is called from cloche_batch_poll, once each job's result is written. */
void cloche_batch_observe(cloche_batch *batch, cloche_observer observer, void *context);

/* Validates every job and takes the output directory. Polling then resumes and runs the jobs on the batch's
 * own threads, so do not change the environment until the end. `secrets` may be NULL, and must outlive the
 * batch. A batch starts once. */
int cloche_batch_start(cloche_batch *batch, const cloche_secrets *secrets, cloche_error *error);

/* Becomes readable when cloche_batch_poll has work to do. */
int cloche_batch_fd(const cloche_batch *batch);

/* Runs jobs, and returns after `timeout_ms` (-1 for ever) even if hashing or Slurm is slow. Returns 0 while
 * there is more to do and 1 at the end, whether or not the jobs succeeded. -1 means that the batch itself has
 * failed, and that its jobs were killed. */
int cloche_batch_poll(cloche_batch *batch, int timeout_ms, cloche_error *error);

/* Starts no more jobs, and cancels those that run. Safe from any thread or signal handler. */
void cloche_batch_cancel(const cloche_batch *batch);

/* Owned by the batch, and kept up to date. */
const cloche_progress *cloche_batch_progress(const cloche_batch *batch);

/* What `cloche batch --slurm-task PATH` does on a node: asks the submitter for a chunk of jobs, and runs them
 * in turn. It needs a process to itself, since it sets PATH, HOME and the exec variables as the submitter has
 * them. `continued` is a non-blocking signalfd for SIGCONT, and `terminated` one for the signals that ask for
 * an end. */
int cloche_batch_run_chunk(const char *path, int continued, int terminated, cloche_error *error);

/* Reports */

/* Sums up the output folders of suites, batches and attempts, ended by NULL, and gives the text to `sink`.
 * `baseline` and `format` are as the options of `cloche report`, and may be NULL. */
int cloche_report(const char *const folders[], const char *baseline, const char *format, cloche_sink sink,
                  void *context, cloche_error *error);

/* Images: the root file systems that --image names, kept below CLOCHE_HOME */

/* Hears how many bytes of a step ("reading", "layer 2 of 5") are done; `total` is 0 for a stream. Returns 0
 * to go on, or -1 to cancel the load. */
typedef int (*cloche_image_progress)(void *context, const char *step, uint64_t done, uint64_t total);

/* Stores a root file system tar or the output of `docker save` or `podman save` ("-" is standard input), all
 * or nothing. Without a `name` the archive's own are used. Gives what it stored, as cloche_image_list would.
 * `progress` and `json` may be NULL. */
int cloche_image_load(const char *path, const char *name, cloche_image_progress progress, void *context,
                      char **json, cloche_error *error);

/* Gives [{"name", "digest", "size"}], sorted by name, to be released with free(). */
int cloche_image_list(char **json, cloche_error *error);

/* Removes a name, and the files once no other name and no running worker needs them. */
int cloche_image_remove(const char *name, cloche_error *error);

/* Explaining a launch */

/* Has the launch note what its worker tries, and changes nothing that the worker may do. */
void cloche_spec_watch(cloche_spec *spec);

/* Says what the sandbox denied a worker that was spawned from `spec`, was watched, and has ended. Gives
 * {"denied": [{"kind", "name", "count", "options", "suggested", "note"}], "launch", "complete"} as JSON, to
 * be released with free(). "launch" is a launch file with the options that are suggested. */
int cloche_explain(const cloche_worker *worker, const cloche_spec *spec, char **json, cloche_error *error);

/* Stages: what workers wrote with --stage, kept below CLOCHE_HOME */

typedef enum cloche_stage_flag {
        CLOCHE_STAGE_STAT = 1 << 0, /* the numbers of changed lines, in place of the patch */
        CLOCHE_STAGE_JSON = 1 << 1,
        CLOCHE_STAGE_TERMINAL =
                1 << 2, /* for people: control characters are escaped, and binary data left out */
        CLOCHE_STAGE_COLOUR = 1 << 3, /* the same, in colour */
} cloche_stage_flag;

/* Writes the changes as a patch. `paths`, ended by NULL, narrows them, and may be NULL. A relative one starts
 * at the working directory if that lies in the stage's workspace, and else at the workspace. */
int cloche_stage_diff(const char *name, const char *const paths[], unsigned flags, cloche_sink sink,
                      void *context, cloche_error *error);

/* Brings those changes into the workspace, and writes what it did and left out; `sink` may be NULL. With
 * conflicts it writes those, changes nothing and fails. The error's number is EBUSY while a worker runs on
 * the stage. */
int cloche_stage_apply(const char *name, const char *const paths[], unsigned flags, cloche_sink sink,
                       void *context, cloche_error *error);

/* Gives [{"name", "workspace", "created", "age", "size", "in_use", "unscanned"}], sorted by name, to be
 * released with free(). A stage that cannot be read has only "name" and "error". */
int cloche_stage_list(char **json, cloche_error *error);

int cloche_stage_remove(const char *name, cloche_error *error);

/* Probing a host */

/* Tries the spec's launch with a shell in place of its program, which may be left out, and then each optional
 * feature. Gives {"version", "ok", "checks": [{"name", "status", "detail"}]} as JSON, to be released with
 * free(). A status is "ok", "note" or "failed"; "ok" is whether the launch would work. `secrets` may be NULL.
 */
int cloche_doctor(const cloche_spec *spec, const cloche_secrets *secrets, char **json, cloche_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
