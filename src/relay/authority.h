/* The certificate authority of one launch, with which the helper stands in for its relays' upstreams. Its key
 * exists only in this process, and its certificate is valid for those hosts alone. */
#pragma once

#include <openssl/types.h>

#include "network/network.h"

int authority_create(const struct network *network, cloche_error *error);

const X509 *authority_certificate(void);

/* For a worker that connects to this one of the network's relays. NULL on failure. */
SSL *authority_accept(const struct relay *relay);

/* Does ahead what the first connection would have to wait for. */
void authority_prepare(const struct network *network);
