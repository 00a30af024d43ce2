/* Connections to the outside: through the caller's parent proxy or not, and to which addresses. */
#pragma once

#include <curl/curl.h>

#include "relay/settings.h"

DEFINE_SCOPED(CURL *, curl_easy_cleanup)

struct dial {
        struct endpoint target;
        const host_grant_list *grants; /* that its addresses must satisfy; NULL for any address */
        const char *parent;
        const char *fault; /* of an answer that came but cannot be passed on */
        bool refused_an_address, tried_an_address;
};

/* A handle with the settings that all connections share, or NULL. */
CURL *dial_handle(void);

/* Prepares the next transfer, which `dial` must outlive. `secure` picks https_proxy over http_proxy. */
void dial_prepare(CURL *curl, struct dial *dial, bool secure);

/* Explains a failure, to the caller too, and gives the HTTP status for it. `curl` may be NULL. */
unsigned dial_explain(const struct dial *dial, CURL *curl, CURLcode code, cloche_error *error);
