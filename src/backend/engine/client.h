/* Engines as the caller sees them, before any keeper runs: their programs, their settings and their images.
 */
#pragma once

#include "backend/engine/call.h"
#include "redact/redact.h"
#include "spec/spec.h"
#include "store/find.h"

#define LOCAL_ONLY "Cloche needs an engine on this machine, behind a unix:// socket"

/* The sources of the secrets that must not reach an engine. The last two are empty until the image is
 * found. */
struct engine_request {
        const cloche_spec *spec;
        const cloche_secrets *secrets;
        guess_list hidden_imports;
        string_list image_variables;
};

/* For the table; see struct backend. The first gives the engine no variables. */
int engine_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error);
int docker_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error);
int podman_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error);
int docker_check(const struct engine *engine, struct arena *arena, cloche_error *error);
int podman_check(const struct engine *engine, struct arena *arena, cloche_error *error);
int client_find_image(const struct engine *engine, const char *name, struct arena *arena,
                      struct found_image *found, cloche_error *error);

/* The rest is what the clients of Docker and Podman share. */

/* As engine_locate, with those of the caller's variables that hold no secret. */
int client_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error);

/* A variable as the client will find it. NULL if it is empty. */
const char *client_setting(const struct engine *engine, const char *name);

/* Adds NAME=VALUE. */
void client_set(struct engine *engine, struct arena *arena, const char *entry);

/* Refuses a variable that holds any address but a local socket's. */
int client_check_address(const struct engine *engine, const char *variable, cloche_error *error);
