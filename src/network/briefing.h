/* What the helper gets from its caller: its settings, the secrets, and the published ports. */
#pragma once

#include "network/network.h"

/* All of it fits the channel, where it waits until the helper runs. `watch` is for hand_over_door. */
int brief_helper(int channel, int watch, const struct network *network, const cloche_secrets *secrets,
                 cloche_error *error);
