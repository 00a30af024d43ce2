#include "cli/cli.h"

#include <poll.h>

#include "base/file.h"

static int filter(cloche_redactor *redactor, cloche_error *error)
{
        char data[128 * 1024];

        for (;;) {
                ssize_t size = read(STDIN_FILENO, data, sizeof data);

                if (size == 0)
                        return cloche_redactor_finish(redactor, error);
                if (size > 0)
                        TRY(cloche_redactor_write(redactor, data, (size_t)size, error));
                else if (errno == EAGAIN)
                        poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
                else if (errno != EINTR)
                        return fail_errno(error, "cannot read standard input");
        }
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        int output = STDOUT_FILENO;

        if (invocation->operands.count)
                return fail(error, "redact takes no arguments; it filters standard input");
        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(invocation, secrets, &spec, error));
        TRY(cloche_redactor_new(secrets, spec->log_limit_given ? spec->log_limit : CLOCHE_NO_LIMIT, fd_sink,
                                &output, &redactor, error));
        return filter(redactor, error);
}

const struct cli_command command_redact = {
        .name = "redact",
        .usage = "[SECRET OPTIONS]",
        .summary = "filter secrets out of standard input",
        .groups = GROUP_SECRETS | GROUP_OUTPUT,
        .run = run,
};
