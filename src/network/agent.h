/* What a worker may ask of the caller's ssh agent: to list its keys, and to sign. */
#pragma once

#include "base/buffer.h"

/* Moves the whole requests at the start of `input` to `output`. A request that is not allowed is replaced by
 * one that no agent knows, so that the agent refuses it in its turn. Returns the number replaced, or -1 if
 * this is not the agent's protocol. */
int agent_filter(struct buffer *input, struct buffer *output);
