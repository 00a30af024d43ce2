/* Which headers cross, in either direction. `credential` is NULL for the allowlist's proxy. */
#pragma once

#include <curl/curl.h>
#include <microhttpd.h>

#include "relay/settings.h"

/* Fails if one is malformed. The caller frees `list` either way. */
int headers_for_upstream(struct MHD_Connection *connection, const struct credential *credential,
                         struct curl_slist **list, cloche_error *error);

int headers_for_worker(CURL *curl, const struct credential *credential, struct MHD_Response *response,
                       cloche_error *error);
