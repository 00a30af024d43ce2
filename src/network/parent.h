/* The caller's own proxy, as its variables name it. */
#pragma once

#include "base/buffer.h"
#include "network/host.h"

enum parent_kind {
        PARENT_NONE,
        PARENT_HTTP,
        PARENT_HTTPS,
        PARENT_SOCKS4,
        PARENT_SOCKS5,
};

struct parent {
        enum parent_kind kind;
        bool keeps_names; /* its scheme says that no name is to be looked up on this machine */
        struct endpoint endpoint;
        struct buffer login; /* "USER:PASSWORD", or empty */
        size_t user_size;
};

/* The URL of the one that leads to `target`, or NULL. `secure` picks https_proxy over http_proxy. */
const char *parent_choose(const struct endpoint *target, bool secure);

/* [SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/] */
bool parent_parse(const char *url, struct parent *parent);
