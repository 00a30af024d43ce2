/* What the helper was told. It is read once. */
#pragma once

#include "network/network.h"
#include "redact/redact.h"

struct settings {
        struct arena arena;
        struct network network;
        string_list secrets;     /* one for each relay */
        struct matcher *matcher; /* of them all */
};

/* Also sets the caller's proxy, certificate and agent variables in this process. */
int settings_read(int channel, struct settings *settings, cloche_error *error);
