/* Making, removing and moving names. */
#pragma once

#include <sys/un.h>

#include "broker/landlock/places.h"

/* bind for a socket with a path. Its twin, unless that is -1, gets the same name but no file. */
verdict bind_to_path(const struct call *call, int socket, int twin, const char *path);
