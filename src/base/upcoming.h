#pragma once

#include "cloche.h"

/* Lasting sandboxes: many commands that share files, a loopback and processes in the background */

typedef struct cloche_sandbox cloche_sandbox;

/* Builds the sandbox of a spec that has no program, and returns when it takes commands. The spec's time-out
 * bounds its life, and its limits hold for all its processes together. It keeps copies of both arguments, and
 * ends with this process. */
int cloche_sandbox_start(const cloche_spec *spec, const cloche_secrets *secrets, cloche_sandbox **sandbox,
                         cloche_error *error);

/* Kills what still runs, and returns when it is gone. Workers that were started in it stay valid. */
void cloche_sandbox_free(cloche_sandbox *sandbox);

/* As cloche_spawn, in the sandbox. `command` has a program and streams, and of the options only env,
 * env-file, public, override, workdir, timeout, log-limit, tty, no-tty and record. What the command leaves in
 * the background goes on, and its later output is dropped. Any number of threads may call this at once. */
int cloche_sandbox_exec(const cloche_sandbox *sandbox, const cloche_spec *command, cloche_worker **worker,
                        cloche_error *error);

/* As for a worker. A sandbox needs no polling, but for its notices and to learn of its end. Stopping sends
 * TERM to all its processes, and KILL after the grace period. */
int cloche_sandbox_fd(const cloche_sandbox *sandbox);
int cloche_sandbox_poll(cloche_sandbox *sandbox, int timeout_ms, cloche_error *error);
void cloche_sandbox_stop(const cloche_sandbox *sandbox);
const cloche_result *cloche_sandbox_result(const cloche_sandbox *sandbox);

/* Pools: a fresh sandbox for each worker, from a warm template */

typedef struct cloche_pool cloche_pool;

/* NULL when memory runs out. Workers may outlive their pool. */
cloche_pool *cloche_pool_new(void);
void cloche_pool_free(cloche_pool *pool);

/* As cloche_spawn in every promise, and faster once launches with the same view have come before. Any number
 * of threads may call this at once. */
int cloche_pool_spawn(cloche_pool *pool, const cloche_spec *spec, const cloche_secrets *secrets,
                      cloche_worker **worker, cloche_error *error);
