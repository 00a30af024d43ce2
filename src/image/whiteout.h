/* A whiteout removes only what lower layers put there, wherever in its own layer it stands. So a layer notes
 * its additions, in a JSON object as a set. These return -1 with errno set. */
#pragma once

#include "base/json.h"

#define WHITEOUT_PREFIX ".wh."

/* The directory itself and those above it, up to one that was noted before: the root comes first. */
int note_directory(json_t *additions, int directory, bool is_root);
int note_entry(json_t *additions, int directory, const char *name);

/* `name` is what follows the prefix. */
int apply_whiteout(const json_t *additions, int directory, const char *name);
