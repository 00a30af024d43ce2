/* The command forks here, since the library never does: the copy becomes the sandbox's keeper. */
#include "cli/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/channel.h"
#include "spec/hook.h"

static _Atomic(cloche_keeper *) kept;

static void stop_sandbox(int number)
{
        (void)number;
        if (kept)
                cloche_keeper_stop(kept);
}

static void print_notice(void *context, const char *line)
{
        (void)context;
        if (!kept)
                print_message("%s", line);
}

/* This comes after the options are read, since a path among them may name a descriptor. Cloche's own
 * descriptors are told apart by being close-on-exec. */
static int close_inherited_descriptors(void)
{
        scoped_dir DIR *folder = opendir("/proc/self/fd");
        scoped_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

        if (!folder || null < 0)
                return -1;
        for (const struct dirent *entry; (entry = readdir(folder));) {
                uint64_t fd;

                if (!parse_count(entry->d_name, &fd))
                        continue;
                if (fd <= STDERR_FILENO)
                        TRY(dup2(null, (int)fd));
                else if (fcntl((int)fd, F_GETFD) == 0)
                        close((int)fd);
        }
        return 0;
}

/* The environment may hold the secrets' values. */
static void rewrite_process_text(struct bytes text, const char *name)
{
        char title[128];

        snprintf(title, sizeof title, "cloche-keeper %s", name);
        environ = NULL;
        explicit_bzero((char *)text.data, text.size);
        snprintf((char *)text.data, text.size, "%s", title);
        prctl(PR_SET_NAME, "cloche-keeper");
}

static int leave_caller(const struct invocation *invocation, cloche_error *error)
{
        const struct sigaction stopping = { .sa_handler = stop_sandbox, .sa_flags = SA_RESTART };
        struct rlimit descriptors;
        sigset_t none;

        sigemptyset(&none);
        if (setsid() < 0 || chdir("/") < 0 || close_inherited_descriptors() < 0 ||
            sigaction(SIGTERM, &stopping, NULL) < 0 || sigaction(SIGINT, &stopping, NULL) < 0 ||
            sigaction(SIGHUP, &stopping, NULL) < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
            getrlimit(RLIMIT_NOFILE, &descriptors) < 0)
                return fail_errno(error, "cannot detach the sandbox's keeper");
        /* Each command that runs takes about eight. */
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
        rewrite_process_text(invocation->process_text, invocation->operands.items[0]);
        return 0;
}

static int build(const struct invocation *invocation, cloche_keeper **keeper, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        const char *idle = invocation_value(invocation, "idle");
        struct invocation without_name = *invocation;
        uint64_t idle_ns = 0;

        if (idle && (!parse_duration(idle, &idle_ns) || !idle_ns))
                return fail(error, "--idle: expected a time above zero, such as 30s, 5m or 1h");
        without_name.operands.count = 0;
        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(&without_name, secrets, &spec, error));
        cloche_spec_on_notice(spec, print_notice, NULL);
        spec_allow_fork(spec, invocation->process_text, NULL);
        return cloche_keeper_start(invocation->operands.items[0], spec, secrets, idle_ns, keeper, error);
}

/* `caller` gets one message: an error, which has no status if all is well. */
static int keep(const struct invocation *invocation, int caller)
{
        cloche_keeper *keeper = NULL;
        cloche_error error;

        int result = build(invocation, &keeper, &error);
        kept = keeper;
        if (result < 0 || leave_caller(invocation, &error) < 0) {
                kept = NULL;
                cloche_keeper_free(keeper);
                channel_send(caller, 0, &error, sizeof error, CHANNEL_WAIT);
                return error.status;
        }
        /* If the caller has gone, nobody would know of the sandbox, so it is stopped. */
        if (channel_send(caller, 0, &(cloche_error){ 0 }, sizeof error, CHANNEL_WAIT) < 0)
                cloche_keeper_stop(keeper);
        close(caller);
        result = cloche_keeper_poll(keeper, -1, NULL);
        kept = NULL;
        cloche_keeper_free(keeper);
        return result < 0 ? CLOCHE_STATUS_FAILED : 0;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped_message struct message answer = { 0 };
        scoped_fd int near = -1, far = -1;

        if (invocation->operands.count != 1)
                return fail(error,
                            "start takes a name and no program; run one with `cloche exec NAME PROGRAM`");
        TRY(channel_open(&near, &far, error));
        pid_t pid = fork();
        if (pid < 0)
                return fail_errno(error, "cannot start the sandbox's keeper");
        close_fd(pid ? &far : &near);
        if (pid == 0)
                _exit(keep(invocation, far));
        if (channel_receive(near, CHANNEL_WAIT, &answer, NULL) < 0 ||
            !message_copy(&answer, error, sizeof *error))
                return fail_as(error, CLOCHE_ERROR_SYSTEM,
                               "the sandbox's keeper was killed before it was ready");
        return error->status ? -1 : 0;
}

const struct cli_command command_start_sandbox = {
        .name = "start",
        .usage = "NAME [OPTIONS]",
        .summary = "start a sandbox that lasts, for the commands of exec",
        .groups = CLOCHE_GROUPS_OF_RUN,
        .options =
                (const cloche_option[]){
                        { .name = "idle", .value = "T", .help = "end the sandbox after T without commands" },
                        { 0 } },
        .run = run,
};
