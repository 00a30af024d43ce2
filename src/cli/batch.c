#include "cli/cli.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/rlimits.h"

#define CLEAR_LINE "\r\033[K"

enum {
        REDRAW_MS = 200,
        FAILURES_NAMED = 20,
};

struct watch {
        struct arena *arena;
        const char *out;
        const cloche_progress *progress;
        bool is_suite, on_terminal;
        uint64_t began, drawn;
        string_list failures;
        size_t ran, failed; /* in this run */
        bool cancelled;
};

/* Blocks these signals, and gives a descriptor to read them from. */
static int watch_signals(const sigset_t *set, int *fd, cloche_error *error)
{
        if (sigprocmask(SIG_BLOCK, set, NULL) < 0 ||
            (*fd = signalfd(-1, set, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
                return fail_errno(error, "cannot watch for signals");
        return 0;
}

/* Watches the signals that ask for an end. */
static int take_signals(int *fd, cloche_error *error)
{
        struct sigaction hangup;
        sigset_t set;

        sigemptyset(&set);
        sigaddset(&set, SIGINT);
        sigaddset(&set, SIGTERM);
        /* Under nohup, SIGHUP stays ignored. */
        if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN)
                sigaddset(&set, SIGHUP);
        return watch_signals(&set, fd, error);
}

static int run_chunk(const char *path, cloche_error *error)
{
        scoped_fd int warning = -1, stop = -1;
        sigset_t continued;

        TRY(take_signals(&stop, error));
        sigemptyset(&continued);
        sigaddset(&continued, SIGCONT);
        TRY(watch_signals(&continued, &warning, error));
        return cloche_batch_run_chunk(path, warning, stop, error);
}

static void note_result(void *context, const cloche_job_result *result)
{
        struct watch *watch = context;

        watch->ran++;
        watch->failed += result->failure != NULL;
        if (!result->failure || watch->failures.count == FAILURES_NAMED)
                return;

        const char *log = path_join(watch->arena, watch->out, result->err_log);
        const char *pointer =
                access(log, F_OK) < 0
                        ? ""
                        : arena_format(watch->arena,
                                       ends_with(log, ".err") ? "; see %s and .out" : "; see %s", log);
        list_add(watch->arena, &watch->failures,
                 watch->is_suite
                         ? arena_format(watch->arena, "%s: %s%s", result->name, result->failure, pointer)
                         : arena_format(watch->arena, "%s (line %zu): %s%s", result->name, result->line,
                                        result->failure, pointer));
}

static void draw_progress(struct watch *watch)
{
        const cloche_progress *progress = watch->progress;
        const size_t done = progress->succeeded + progress->failed + progress->skipped;
        const uint64_t now = clock_now();
        scoped_buffer struct buffer line = { 0 };
        struct winsize screen = { 0 };

        if (!watch->on_terminal || now < watch->drawn + REDRAW_MS * MILLISECOND)
                return;
        watch->drawn = now;
        buffer_format(&line, CLEAR_LINE "%zu of %zu done, %zu running, %zu failed", done, progress->total,
                      progress->running, progress->failed);
        if (watch->cancelled) {
                buffer_format(&line, "; cancelling");
        } else if (watch->ran) {
                uint64_t left = howmany((now - watch->began) / watch->ran * (progress->total - done), SECOND);

                buffer_format(&line, "; about %ju:%02ju:%02ju left", left / 3600, left / 60 % 60, left % 60);
        }
        /* A line that wraps cannot be cleared. */
        ioctl(STDERR_FILENO, TIOCGWINSZ, &screen);
        write_all(STDERR_FILENO, line.data,
                  screen.ws_col ? MIN(line.size, strlen(CLEAR_LINE) + screen.ws_col - 1) : line.size);
}

/* The first signal cancels the batch, and the second does not wait for that. */
static int drive(cloche_batch *batch, struct watch *watch, int signals, cloche_error *error)
{
        struct pollfd events[] = { { .fd = cloche_batch_fd(batch), .events = POLLIN },
                                   { .fd = signals, .events = POLLIN } };
        struct signalfd_siginfo received;
        int state;

        while ((state = cloche_batch_poll(batch, 0, error)) == 0) {
                draw_progress(watch);
                if (poll(events, COUNT(events), watch->on_terminal ? REDRAW_MS : -1) <= 0 ||
                    !events[1].revents || read(signals, &received, sizeof received) <= 0)
                        continue;
                if (watch->cancelled)
                        break;
                watch->cancelled = true;
                cloche_batch_cancel(batch);
        }
        if (watch->drawn)
                write_all(STDERR_FILENO, CLEAR_LINE, strlen(CLEAR_LINE));
        return state;
}

static int summarize(const struct watch *watch)
{
        const cloche_progress *progress = watch->progress;
        const size_t good = progress->succeeded + progress->skipped,
                     unfinished = progress->total - good - progress->failed;
        scoped_buffer struct buffer line = { 0 };

        list_each (failure, &watch->failures)
                print_message("failed: %s", *failure);
        if (watch->failed > watch->failures.count)
                print_message("failed: %zu more", watch->failed - watch->failures.count);
        buffer_format(&line, "%zu of %zu %s succeeded", good, progress->total,
                      watch->is_suite ? "attempts" : "jobs");
        if (progress->skipped)
                buffer_format(&line, " (%zu earlier)", progress->skipped);
        if (progress->failed)
                buffer_format(&line, ", %zu failed", progress->failed);
        if (unfinished)
                buffer_format(&line, ", %zu did not finish", unfinished);

        const char *advice = good + progress->rejected == progress->total ? ""
                             : progress->rejected ? ", and --resume runs those without a verdict"
                                                  : ", and --resume runs the others";
        print_message("%s; the results are in %s/" CLOCHE_RESULTS_NAME "%s", buffer_bytes(&line).data,
                      watch->out, advice);
        return good < progress->total;
}

static int configure(const struct invocation *invocation, cloche_batch *batch, cloche_error *error)
{
        const char *self = path_canonical(invocation->arena, "/proc/self/exe");
        const bool is_suite = invocation->command == &command_suite;

        if (invocation->operands.count != 1 && is_suite)
                return fail(error, "expected one file, as in: cloche suite suite.json --out results");
        if (invocation->operands.count != 1)
                return fail(error, "expected one file of jobs, as in: cloche batch jobs.jsonl --out results");
        /* The nodes run this same program, unless --slurm-program names another. */
        if (self && same(invocation_value(invocation, "engine") ?: "", "slurm"))
                TRY(cloche_batch_set(batch, "slurm-program", self, error));
        list_each (option, &invocation->options) {
                if (same(option->setting->name, "secret-as-file"))
                        return fail(error,
                                    "--secret-as-file: a job declares that as \"{secret_file}\" in its "
                                    "env; bind it with --secret");
                if (option->setting->group != CLOCHE_GROUP_SECRETS)
                        TRY(cloche_batch_set(batch, option->setting->name, option->value, error));
        }
        /* Each running job takes several descriptors here. */
        raise_descriptor_limit();
        return (is_suite ? cloche_batch_load_suite : cloche_batch_load)(batch, invocation->operands.items[0],
                                                                        error);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        const char *chunk = invocation_value(invocation, "slurm-task");
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_batch_free_pointer) cloche_batch *batch = NULL;
        scoped_fd int signals = -1;

        if (chunk)
                return run_chunk(chunk, error);
        if (!(batch = cloche_batch_new()))
                return fail_memory(error);
        TRY(configure(invocation, batch, error));
        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(cloche_batch_start(batch, secrets, error));
        TRY(take_signals(&signals, error));

        struct watch watch = { .arena = invocation->arena,
                               .out = invocation_value(invocation, "out"),
                               .is_suite = invocation->command == &command_suite,
                               .progress = cloche_batch_progress(batch),
                               .on_terminal = isatty(STDERR_FILENO) && !same(getenv("TERM") ?: "", "dumb"),
                               .began = clock_now() };
        cloche_batch_observe(batch, note_result, &watch);
        TRY(drive(batch, &watch, signals, error));
        return summarize(&watch);
}

const struct cli_command command_batch = {
        .name = "batch",
        .usage = "JOBS --out DIR [OPTIONS]",
        .summary = "run many launches, here or on Slurm",
        .groups = CLOCHE_GROUPS_OF_JOBS | CLOCHE_GROUP_SECRETS,
        .library_option = cloche_batch_option,
        .run = run,
};

const struct cli_command command_suite = {
        .name = "suite",
        .usage = "FILE --out DIR [OPTIONS]",
        .summary = "run every implementation on every dataset, and evaluate each attempt",
        .groups = CLOCHE_GROUP_SECRETS | CLOCHE_GROUP_EXEC,
        .library_option = cloche_suite_option,
        .run = run,
};
