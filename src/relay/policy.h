/* Judging what the worker asks for. Each refusal is tallied, and leaves the text of its 403 in `refusal`. */
#pragma once

#include "relay/settings.h"

int judge_host(const struct settings *settings, const struct endpoint *target, cloche_error *refusal);

/* For a name that was allowed but has only addresses that are not. */
int refuse_private_host(const struct endpoint *target, cloche_error *refusal);

void tally_host(const struct endpoint *target);

/* Normalises `path`, which has no query, and tallies the route that allows it. */
int judge_route(const struct relay *relay, const char *method, char *path, cloche_error *refusal);
