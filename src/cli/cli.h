/* The command line: arguments in, library calls out. One file a command. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/handles.h"

struct given_option {
        const cloche_option *setting;
        const char *value; /* NULL for a flag */
};

struct invocation {
        struct arena *arena;
        const struct cli_command *command;
        LIST(cloche_option) known; /* the command's own options, and then every shared one */
        LIST(struct given_option) options;
        string_list operands;      /* followed by a NULL */
        struct bytes process_text; /* for spec_allow_fork */
        bool wants_help;
};

struct cli_command {
        const char *name;
        const char *usage; /* what follows the name */
        const char *summary;
        unsigned groups;                               /* of the shared options that it takes */
        const cloche_option *options;                  /* its own, ended by one without a name; or NULL */
        cloche_option (*library_option)(size_t index); /* lists its own where the library has them; or NULL */
        bool takes_program;                            /* its options end at the first operand */
        size_t names_before_program;                   /* or after so many more */

        /* Returns the exit status, or -1 with the error to print. */
        int (*run)(const struct invocation *invocation, cloche_error *error);
};

extern const struct cli_command command_run, command_explain, command_plan, command_presets, command_redact,
        command_session, command_dataset, command_attempt, command_batch, command_suite, command_write_report,
        command_image, command_stage, command_doctor, command_start_sandbox, command_exec, command_logs,
        command_ps, command_stop_sandbox;

/* Ended by NULL. */
extern const struct cli_command *const cli_commands[];

/* options.c */

bool command_takes(const struct cli_command *command, const cloche_option *option);
int invocation_parse(struct invocation *invocation, char **arguments, cloche_error *error);

/* The last value of an option, "" for a flag, or NULL if it was not given. */
const char *invocation_value(const struct invocation *invocation, const char *name);

/* Applies the shared options and the program. */
int invocation_spec(const struct invocation *invocation, const cloche_secrets *bound, cloche_spec **made,
                    cloche_error *error);

/* Reads the values that the secret options name. */
int invocation_secrets(const struct invocation *invocation, cloche_secrets **bound, cloche_error *error);

/* run.c */

/* On this process's own streams, but with its standard output on `output`. */
int spawn_in_foreground(const struct invocation *invocation, cloche_spec *spec, const cloche_secrets *secrets,
                        int output, cloche_worker **worker, cloche_error *error);

/* With the signals passed on. Returns as a command does. */
int wait_for_worker(cloche_worker *worker, cloche_error *error);

/* image.c */

const char *format_size(uint64_t bytes, char text[static 16]);

/* help.c */

int print_overview(cloche_error *error);
int print_help(const struct invocation *invocation, cloche_error *error);

/* main.c */

/* To standard output, with a line end. */
int print_line(const char *text, cloche_error *error);

/* To standard error, after "cloche: ". */
void print_message(const char *format, ...) PRINTF(1);
