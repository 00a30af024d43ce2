/* Connections to upstreams that are kept for the next request. */
#pragma once

#include "relay/dial.h"

bool spares_has(const struct course *course);

/* One that was made for this very course, or NULL. It then wakes `actor`. */
struct stream *spares_take(const struct course *course, struct actor *actor);

/* Takes the stream. */
void spares_keep(const struct course *course, struct stream **stream);
