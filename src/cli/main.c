#include "cli/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/suggest.h"

const struct cli_command *const cli_commands[] = {
        &command_run,    &command_explain, &command_start_sandbox, &command_exec,
        &command_logs,   &command_ps,      &command_stop_sandbox,  &command_plan,
        &command_redact, &command_session, &command_dataset,       &command_attempt,
        &command_batch,  &command_suite,   &command_write_report,  &command_stage,
        &command_image,  &command_presets, &command_doctor,        NULL,
};

int print_line(const char *text, cloche_error *error)
{
        scoped_buffer struct buffer line = { 0 };

        buffer_format(&line, "%s\n", text);
        TRY(buffer_check(&line, error));
        return write_all(STDOUT_FILENO, line.data, line.size) < 0
                       ? fail_errno(error, "cannot write the output")
                       : 0;
}

void print_message(const char *format, ...)
{
        char text[2048], line[sizeof text] = "cloche: ";
        size_t used = strlen(line);
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
        text_printable(bytes_of(text), line + used, sizeof line - used);
        used = strlen(line);
        line[used] = '\n';
        write_all(STDERR_FILENO, line, used + 1);
}

/* Fills any of 0 to 2 that is closed, or the next file to be opened would get the output. */
static int fill_standard_descriptors(cloche_error *error)
{
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
                if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
                        return fail_errno(error, "cannot open /dev/null");
        return 0;
}

/* The kernel lays the arguments and the environment out in one piece. */
static struct bytes find_process_text(char **arguments)
{
        char **last = environ && *environ ? environ : arguments;

        while (last[1])
                last++;
        return (struct bytes){ arguments[0], (size_t)(*last + strlen(*last) - arguments[0]) };
}

static int find_command(const char *name, const struct cli_command **found, cloche_error *error)
{
        struct suggestion best = { .typed = bytes_of(name) };

        for (const struct cli_command *const *command = cli_commands; *command; command++) {
                *found = *command;
                if (same(name, (*command)->name))
                        return 0;
        }
        for (const struct cli_command *const *command = cli_commands; *command; command++)
                suggestion_consider(&best, (*command)->name);
        error_set(error, 0, "unknown command %.*s", (int)strcspn(name, "="), name);
        return best.name ? fail_advising(error, "did you mean %s?", best.name)
                         : fail_advising(error, "a program is started with `cloche run`, and `cloche --help` "
                                                "lists the other commands");
}

static int dispatch(int count, char **arguments, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct invocation invocation = { .arena = &arena };

        if (count < 2)
                return fail(error, "no command was given; `cloche --help` lists them");
        if (same(arguments[1], "--version") || same(arguments[1], "version"))
                return print_line("cloche " CLOCHE_VERSION, error);
        bool help = same(arguments[1], "--help") || same(arguments[1], "-h") || same(arguments[1], "help");
        if (help && count == 2)
                return print_overview(error);

        TRY(find_command(arguments[1 + help], &invocation.command, error));
        TRY(invocation_parse(&invocation, arguments + 2 + help, error));
        if (help || invocation.wants_help)
                return print_help(&invocation, error);
        invocation.process_text = find_process_text(arguments);
        return invocation.command->run(&invocation, error);
}

int main(int count, char **arguments)
{
        cloche_error error;
        int status = fill_standard_descriptors(&error);

        /* No core file, debugger or neighbour of the same user reads the secrets. */
        if (status == 0 && prctl(PR_SET_DUMPABLE, 0) < 0)
                status = fail_errno(&error, "cannot protect this process's memory");
        /* A file that may not grow is an error to report, like a full disk. */
        signal(SIGXFSZ, SIG_IGN);
        if (status == 0)
                status = dispatch(count, arguments, &error);
        if (status >= 0)
                return status;
        if (error.number == EPIPE)
                return 128 + SIGPIPE;
        print_message("%s", error.message);
        return error.status;
}
