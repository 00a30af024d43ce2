#include "cli/cli.h"

#include <poll.h>

#include "base/file.h"

static int filter(cloche_redactor *redactor, cloche_error *error)
{
        char data[128 * 1024];

        for (bool would_block = false;;) {
                int timeout = cloche_redactor_timeout(redactor);

                if ((would_block || timeout >= 0) &&
                    poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, timeout) == 0) {
                        TRY(cloche_redactor_pause(redactor, error));
                        continue;
                }

                ssize_t size = read(STDIN_FILENO, data, sizeof data);
                would_block = size < 0 && (errno == EAGAIN || errno == EINTR);
                if (size == 0)
                        return cloche_redactor_finish(redactor, error);
                if (size > 0)
                        TRY(cloche_redactor_write(redactor, data, (size_t)size, error));
                else if (!would_block)
                        return fail_errno(error, "cannot read standard input");
        }
}

static int make_redactor(const struct invocation *invocation, int *output, cloche_redactor **redactor,
                         cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        const char *given_limit = invocation_value(invocation, "log-limit");
        uint64_t limit = CLOCHE_NO_LIMIT;

        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(invocation, secrets, &spec, error));
        /* The spec has refused a malformed limit already. */
        if (given_limit)
                parse_size(given_limit, &limit);
        return cloche_redactor_new(secrets, limit, cloche_fd_sink, output, redactor, error);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        int output = STDOUT_FILENO;

        if (invocation->operands.count)
                return fail(error, "redact takes no arguments; it filters standard input");
        TRY(make_redactor(invocation, &output, &redactor, error));
        return filter(redactor, error);
}

const struct cli_command command_redact = {
        .name = "redact",
        .usage = "[SECRET OPTIONS]",
        .summary = "filter secrets out of standard input",
        .groups = CLOCHE_GROUP_SECRETS | CLOCHE_GROUP_OUTPUT,
        .run = run,
};
