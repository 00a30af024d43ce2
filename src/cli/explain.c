#include <signal.h>

#include "base/json.h"
#include "cli/cli.h"

enum {
        LINES_OF_A_KIND = 10,
};

#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

static const char *text_of(const json_t *denial, const char *key)
{
        return json_string_value(json_object_get(denial, key));
}

/* The worker chose the names, and the user may paste the line. */
static void append_word(struct buffer *line, const char *word)
{
        if (!word[strspn(word, PLAIN_IN_A_SHELL)]) {
                buffer_format(line, " %s", word);
                return;
        }
        buffer_format(line, " '");
        for (; *word; word++)
                buffer_format(line, *word == '\'' ? "'\\''" : "%c", *word);
        buffer_format(line, "'");
}

static void print_denial(const json_t *denial)
{
        const json_t *options = json_object_get(denial, "options");
        const char *kind = text_of(denial, "kind"), *note = text_of(denial, "note");
        json_int_t others = json_integer_value(json_object_get(denial, "count")) - 1;
        scoped_buffer struct buffer line = { 0 };

        buffer_format(&line, "%-10s %s", kind, text_of(denial, "name"));
        if (others)
                buffer_format(&line, " and %" JSON_INTEGER_FORMAT " more", others);
        if (note)
                buffer_format(&line, " (%s)", note);
        if (json_array_size(options))
                buffer_format(&line, json_is_true(json_object_get(denial, "suggested")) ? "; add"
                                                                                        : "; not suggested:");
        else if (same(kind, "credential"))
                buffer_format(&line, "; never suggested");
        for (size_t i = 0; i < json_array_size(options); i++)
                append_word(&line, json_string_value(json_array_get(options, i)));
        print_message("%s", buffer_bytes(&line).data);
}

/* Those of one kind follow each other. */
static void print_denials(const json_t *denied)
{
        for (size_t first = 0, end = 0; first < json_array_size(denied); first = end) {
                const char *kind = text_of(json_array_get(denied, first), "kind");

                for (; end < json_array_size(denied) &&
                       same(text_of(json_array_get(denied, end), "kind"), kind);
                     end++)
                        if (end - first < LINES_OF_A_KIND)
                                print_denial(json_array_get(denied, end));
                if (end - first > LINES_OF_A_KIND)
                        print_message("%-10s and %zu more of this kind", kind, end - first - LINES_OF_A_KIND);
        }
}

static int print_report(const char *text, bool as_json, cloche_error *error)
{
        scoped_json json_t *report = NULL;
        scoped_free char *launch = NULL;

        TRY(json_parse(bytes_of(text), "the report", 0, &report, error));
        const json_t *denied = json_object_get(report, "denied");
        print_denials(denied);
        if (!json_is_true(json_object_get(report, "complete")))
                print_message("the worker named too many paths, and the last ones were not judged");
        else if (!json_array_size(denied))
                print_message("the sandbox denied nothing");
        if (!as_json)
                return 0;
        TRY(json_export(json_object_get(report, "launch"), JSON_INDENT(2), &launch, error));
        return print_line(launch, error);
}

/* Searching a large folder for credentials takes a while, and no worker is left to get the signal. */
static void allow_interrupt(void)
{
        sigset_t interrupt;

        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        signal(SIGINT, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;
        scoped_free char *report = NULL;
        bool as_json = invocation_value(invocation, "json");

        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(invocation, secrets, &spec, error));
        cloche_spec_watch(spec);
        TRY(spawn_in_foreground(invocation, spec, secrets, as_json ? STDERR_FILENO : STDOUT_FILENO, &worker,
                                error));
        int status = wait_for_worker(worker, error);
        /* A program that cannot start may lack its interpreter, and the report can name that. */
        bool could_not_start = status < 0 && error->status == CLOCHE_STATUS_NOT_FOUND;
        if (could_not_start)
                print_message("%s", error->message);
        else
                TRY(status);
        allow_interrupt();
        /* If no PATH has the program, nothing has run, and the message above is all that there is to say. */
        if (cloche_explain(worker, spec, &report, error) < 0)
                return could_not_start ? CLOCHE_STATUS_NOT_FOUND : -1;
        TRY(print_report(report, as_json, error));
        return could_not_start ? CLOCHE_STATUS_NOT_FOUND : status;
}

static const cloche_option options[] = {
        { .name = "json",
          .help = "print the suggested options as a launch file, and the worker's output on standard error" },
        { 0 },
};

const struct cli_command command_explain = {
        .name = "explain",
        .usage = "[OPTIONS] [--json] [--] PROGRAM [ARG...]",
        .summary = "run a launch, and list what the sandbox denied with the options that would allow it",
        .groups = CLOCHE_GROUPS_OF_RUN,
        .options = options,
        .takes_program = true,
        .run = run,
};
