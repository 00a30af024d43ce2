/* What the helper was told. It is read once, and then shared by all threads. */
#pragma once

#include "network/network.h"
#include "redact/redact.h"

struct credential {
        const struct relay *relay;
        const char *header; /* with the secret in it */
        struct matcher *matcher;
};

struct settings {
        struct arena arena;
        struct network network;
        LIST(struct credential) credentials;
        uint64_t patience; /* for a request's head as a whole, and for each later step of the worker's */
};

/* Also sets the caller's proxy and certificate variables in this process. */
int settings_read(int fd, struct settings *settings, cloche_error *error);
