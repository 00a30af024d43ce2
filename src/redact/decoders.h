/* Undoes the encodings in which secrets are stored. Each gives `text` itself if there is nothing to undo. */
#pragma once

#include "base/arena.h"

struct bytes decode_percent(struct arena *arena, struct bytes text);

/* Those of JSON. Jansson will not do: it leaves copies unwiped, and refuses a file with a comment. */
struct bytes decode_backslashes(struct arena *arena, struct bytes text);

/* Only if the result is ASCII text, which a random token that merely has these digits never gives. */
struct bytes decode_base64(struct arena *arena, struct bytes text);
