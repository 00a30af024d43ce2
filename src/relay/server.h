/* HTTP towards the worker. */
#pragma once

#include "relay/settings.h"

/* Serves one connection to its end, and closes it: as a relay, or without `credential` as a proxy. */
void serve_http(const struct settings *settings, const struct credential *credential, int worker);
