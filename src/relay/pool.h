/* Connections to upstreams that are kept for the next request. */
#pragma once

#include "relay/dial.h"

bool pool_has(const struct course *course);

/* One that was made for this very course, or NULL. It then wakes `task`. */
struct stream *pool_take(const struct course *course, struct task *task);

/* Takes the stream. */
void pool_keep(const struct course *course, struct stream **stream);
