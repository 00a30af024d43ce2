/* The listeners, and what each kind does with what it takes. */
#pragma once

#include "network/protocol.h"
#include "relay/settings.h"

/* Takes its descriptor. */
int doors_add(const struct settings *settings, struct open_door door, cloche_error *error);

/* The supervisor's answer to HELPER_WANTS_SOCKETS. */
void doors_restock(struct inner_sockets sockets);

/* Takes what has come, whether or not the loop has said so yet. Gives whether nothing is left waiting. */
bool doors_drain(void);
