/* Probing a host. */
#pragma once

#include "cloche.h"

#pragma GCC visibility push(default)

/* Tries the spec's launch with a shell in place of its program, which may be left out, and then each optional
 * feature. Gives {"version", "ok", "checks": [{"name", "status", "detail"}]} as JSON, to be released with
 * free(). A status is "ok", "note" or "failed"; "ok" is whether the launch would work. `secrets` may be NULL.
 */
int cloche_doctor(const cloche_spec *spec, const cloche_secrets *secrets, char **json, cloche_error *error);

#pragma GCC visibility pop
