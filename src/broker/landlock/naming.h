/* Making, removing and moving names. */
#pragma once

#include <sys/un.h>

#include "broker/landlock/places.h"

/* bind for a socket with a path. */
verdict bind_to_path(const struct call *call, int socket, const char *path);
