/* A launch with everything checked and worked out, and nothing acquired. It holds no bound secret. */
#pragma once

#include "digest/digest.h"
#include "network/network.h"
#include "plan/git/git.h"
#include "plan/view/view.h"
#include "redact/redact.h"
#include "spec/spec.h"
#include "store/find.h"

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

/* A path of the user's that leads through a link which a worker could have made. */
struct linked_path {
        const char *spelled, *link, *target;
        bool writable;
};

struct plan {
        struct arena arena;
        const cloche_spec *spec; /* borrowed, and so not to be used once the worker has started */
        const struct profile *profile;

        const char *workspace;         /* canonical, or NULL */
        const char *working_directory; /* may start with {worker} */
        const char *program;           /* NULL for a lasting sandbox */
        bool is_of_command;            /* in a lasting sandbox, whose supervisor finds the program */
        cloche_error program_error;    /* with a status, if the program is missing or not executable */
        struct exec_helpers exec;

        string_list search_path;              /* the default PATH, before /usr/bin:/bin */
        LIST(struct variable) tool_variables; /* defaults, like PATH */
        LIST(struct variable) variables;      /* sorted by name */
        string_list directories;              /* below {worker}, as "/a/b", parents first */
        guess_list hidden_imports;            /* the imported values that look secret */
        string_list secret_files;             /* canonical paths of the files that gave secrets */

        const char *home;              /* the caller's, canonical; NULL without one or without a sandbox */
        bool home_is_read_only;        /* the workspace is, and only because it holds the home */
        string_list hidden_by_default; /* canonical paths, masked or filtered, that --read would show */
        string_list changeable;        /* see links.c */
        LIST(struct linked_path) linked_paths;

        file_list unhashed;

        bool host_network;
        struct network network;
        struct image image;
        string_list image_variables; /* NAME=VALUE */
        struct stored_image stored_image;
        struct view view;
        struct git_state git;
};

#define scoped_plan scoped(plan_release)

/* Every refusal that needs no secret's value happens here. `secrets` may be NULL; only their files matter.
 * Release the plan whether or not this succeeds. */
int plan_resolve(const cloche_spec *spec, const cloche_secrets *secrets, struct plan *plan,
                 cloche_error *error);

/* The same for a command in the lasting sandbox that `sandbox` is the plan of, which must outlive it. */
int plan_command(const struct plan *sandbox, const cloche_spec *command, struct plan *plan,
                 cloche_error *error);

/* Its first step, which needs no sandbox. */
int check_command_settings(const cloche_spec *command, cloche_error *error);

void plan_release(struct plan *plan);

const struct variable *plan_variable(const struct plan *plan, const char *name);

/* Puts the private directory in place of a leading {worker}. */
const char *plan_realize(struct arena *arena, const char *path, const char *private_directory);
