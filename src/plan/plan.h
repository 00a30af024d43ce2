/* A launch with everything checked and worked out, and nothing acquired. It owns all that it points to, holds
 * no bound secret, and does not change once it is made; see resolve.h. */
#pragma once

#include "network/network.h"
#include "plan/kept.h"
#include "plan/view/host_mounts.h"
#include "plan/view/rule.h"
#include "plan/view/watchlist.h"
#include "redact/redact.h"
#include "spec/spec.h"

enum variable_kind {
        VARIABLE_PUBLIC,
        VARIABLE_PRIVATE_PATH, /* the value is what follows {worker} */
        VARIABLE_IMPORTED,
        VARIABLE_SECRET,
        VARIABLE_SECRET_FILE,
};

struct variable {
        const char *name, *value;
        enum variable_kind kind;
        bool is_given; /* by the spec, and not by Cloche */
};

static inline bool variable_is_channel(const struct variable *variable)
{
        return variable->kind == VARIABLE_SECRET || variable->kind == VARIABLE_SECRET_FILE;
}

struct profile {
        const char *const *system_paths;
        bool sandboxed, writable_workspace, allows_writes, allows_network, shows_git;
};

/* Paths as the user wrote them. An identity goes by these, so that it is the same on another machine. */
struct spellings {
        const char *workspace, *program_folder, *state;
        string_list tools, reads, writes, inputs, tmpfs, devices, masks, hidden, env_files;
        LIST(struct volume) volumes;
        LIST(struct alias) aliases;
};

struct plan {
        struct arena arena;

        /* The command. */
        const char *program;        /* NULL for a lasting sandbox */
        cloche_error program_error; /* with a status, if the program is missing or not executable */
        bool is_of_command;         /* in a lasting sandbox, whose supervisor finds the program */
        string_list arguments;
        const char *working_directory;   /* may start with {worker} */
        LIST(struct variable) variables; /* sorted by name */
        string_list directories;         /* below {worker}, as "/a/b", parents first */
        guess_list hidden_imports;       /* the imported values that look secret */
        source_list env_files;           /* those that were read for it, in order */
        string_list secret_files;        /* canonical paths of the files that gave secrets */
        struct source input_file;        /* all NULL without --stdin */
        uint64_t timeout, log_limit;
        bool log_limit_given;

        /* The sandbox. */
        const struct profile *profile;
        enum profile_name profile_name;
        const char *workspace; /* canonical, or NULL */
        const char *state;     /* the same, though it may be still to be made */
        private_file_list seeds;
        string_list inherited; /* NAME=VALUE for each variable from --inherit */
        struct image image;
        const char *commit; /* the name of the image that the launch is to leave, or NULL */
        struct access access;
        struct staging stage;
        struct host_mounts host_mounts; /* kept so that a launch reads them only once */
        struct watchlist watchlist;
        struct spellings spelled;
        bool host_network;
        struct network network;
        struct exec_helpers exec;
        struct user user;
        bool allows_perf;
        bool as_root;
        unsigned umask;
        uint64_t grace, request_timeout, limits[LIMIT_COUNT];
        const char *cpus;
        uint64_t cores;
        struct rlimit_wishes rlimits;
        bool speaks_no_protocol;

        /* Why the worker may lack something, for hints. */
        bool home_is_read_only;        /* the workspace is read-only because it holds the home */
        string_list hidden_by_default; /* canonical and sorted; --read would show them */
        const char *git_hidden_for;    /* the tracked path whose mask hides the workspace's repository */
};

#define scoped_plan scoped(plan_release)

void plan_release(struct plan *plan);

const struct variable *plan_variable(const struct plan *plan, const char *name);

/* The state folder, if the back end has no mounts and so the worker uses it at the host's path; else NULL. */
const char *plan_state_in_place(const struct plan *plan, const char *private_directory);

/* The folder that holds `below` for the worker: the private directory, or a state folder that is used in
 * place. */
const char *plan_private_folder(const struct plan *plan, const char *private_directory, const char *below);

/* The working directory as the worker has it. */
const char *plan_start_folder(const struct plan *plan, struct arena *arena, const char *private_directory);

/* Puts the private directory in place of a leading {worker}. */
const char *plan_realize(struct arena *arena, const char *path, const char *private_directory);

/* Where the host has what the worker finds at `path`, which need not exist. NULL with errno set for what only
 * the sandbox or an engine has. */
const char *plan_host_path(const struct plan *plan, struct arena *arena, const char *path);
