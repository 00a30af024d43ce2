/* Undoing an answer's Content-Encoding, so that redaction can see into it. */
#pragma once

#include "base/text.h"

struct decoder;

/* NULL for a coding that is not known, or if memory runs out. */
struct decoder *decoder_new(const char *coding);
void decoder_free(struct decoder *decoder);

/* Advances `input`, and gives the size of what it has put in `room`, or -1 for damaged input. If that is all
 * of `size`, there may be more without more input. */
long decoder_run(struct decoder *decoder, struct bytes *input, char *room, size_t size);

/* Whether the input so far ends where its coding does. */
bool decoder_is_whole(const struct decoder *decoder);
