/* The program that a launch asks for its sandbox: bubblewrap, or the client of Docker or Podman. */
#pragma once

#include "base/buffer.h"
#include "spec/spec.h"

struct plan;

struct engine {
        string_list command;     /* the program's path, and the options of every call */
        string_list environment; /* ended by NULL */
        string_list run_options; /* for the call that starts a container */
};

/* As --backend spells it, which is also its program's name. */
static inline const char *backend_text(enum backend_name backend)
{
        return (const char *const[]){ "auto", "native", "bwrap", "docker", "podman" }[backend];
}

static inline bool backend_is_container(int backend)
{
        return backend == BACKEND_DOCKER || backend == BACKEND_PODMAN;
}

/* Leaves `engine` empty if the spec names none. */
int engine_locate(const struct plan *plan, const cloche_secrets *secrets, struct arena *arena,
                  struct engine *engine, cloche_error *error);

/* Refuses an engine that is missing or on another machine, and contacts none. */
int engine_check(struct plan *plan, const cloche_secrets *secrets, cloche_error *error);

/* Checks the engine too, and asks it for the ID and the NAME=VALUE entries of the spec's image. */
int engine_find_image(struct plan *plan, const cloche_secrets *secrets, string_list *variables,
                      cloche_error *error);

/* The engine's command followed by `arguments`. Both end with NULL. */
const char *const *engine_command(const struct engine *engine, struct arena *arena,
                                  const char *const *arguments);

/* Runs a short command of the client to its end. `input` may be -1. */
int engine_call(const struct engine *engine, const char *const *arguments, int input, struct buffer *output,
                cloche_error *error);

/* A file in memory, for an engine to print to or read from. */
int engine_memory_file(struct bytes content, int *file, cloche_error *error);

/* Whether a signal ended it or its container, so that it had no say. */
static inline bool engine_was_killed(int status)
{
        return status > 128;
}

/* Fails with what an engine that has ended with `status` printed to `complaints`. */
int engine_fail(const struct engine *engine, int status, int complaints, cloche_error *error);
