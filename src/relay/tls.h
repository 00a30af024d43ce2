/* The settings of TLS, and the verification of upstreams. */
#pragma once

#include <openssl/types.h>

#include "base/error.h"

/* Both give NULL on failure. The first is for either side, and verifies nothing. */
SSL *tls_new(void);
SSL *tls_for_upstream(const char *host);

/* Says why a handshake has failed, and gives -1. `tls` may be NULL. */
int tls_explain(const SSL *tls, cloche_error *error);

/* Says what OpenSSL last complained of, and gives -1. */
int fail_in_tls(cloche_error *error, const char *step);
