/* The program that a launch asks for its sandbox: bubblewrap, or the client of Docker or Podman. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

struct engine {
        string_list command;     /* the program's path, and the options of every call */
        string_list environment; /* ended by NULL */
        string_list run_options; /* for the call that starts a container */
};

/* The engine's command followed by `arguments`. Both end with NULL. */
const char *const *engine_command(const struct engine *engine, struct arena *arena,
                                  const char *const *arguments);

/* Runs a short command of the client to its end. `input` may be -1. */
int engine_call(const struct engine *engine, const char *const *arguments, int input, struct buffer *output,
                cloche_error *error);

/* A file in memory, for an engine to print to or read from. */
int engine_memory_file(struct bytes content, int *file, cloche_error *error);

/* Whether a signal ended the engine or its container, in which case it printed no reason. */
static inline bool engine_was_killed(int status)
{
        return status > 128;
}

/* Fails with what an engine that has ended with `status` printed to `complaints`. */
int engine_fail(const struct engine *engine, int status, int complaints, cloche_error *error);
