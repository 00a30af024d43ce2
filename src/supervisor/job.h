/* What a supervisor is to do, whoever built the sandbox around it. */
#pragma once

#include <sys/types.h>

#include "base/limit.h"
#include "supervisor/wire.h"

struct secret_file {
        const char *path; /* below the private directory, as "/a/b" */
        const char *content;
};

struct job {
        string_list command;     /* from the path to execute; ended by NULL, as is the environment */
        string_list environment; /* NAME=VALUE */
        const char *killer;

        const char *private_directory, *working_directory;
        string_list directories; /* below the private directory, as "/a/b", parents first */
        LIST(struct secret_file) secret_files;
        mode_t umask;

        int backend;    /* as enum backend_name, for the record */
        bool sandboxed; /* the supervisor is then PID 1 */
        bool host_network;
        bool terminal;        /* standard input is to become the controlling terminal */
        bool protocol;        /* the worker keeps descriptors 3 and 4 */
        LIST(uint16_t) ports; /* to open for the relay */

        uint64_t timeout, grace;
        uint64_t limits[LIMIT_COUNT];
        const char *cpus;
        uint64_t descriptor_limit; /* 0 to inherit it */

        /* Set by the back end. */
        bool in_cgroup[LIMIT_COUNT];
        bool owns_user; /* the sandbox has a user namespace of its own, and is not root on the host */
};

void job_describe(struct wire *wire, void *object);

/* Wipes the values, once they are delivered. */
void job_forget_values(struct job *job);
