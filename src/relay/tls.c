#include "relay/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/scoped.h"
#include "network/host.h"

static SSL_CTX *context;

static bool has_indexed_certificates(const char *folder)
{
        scoped_dir DIR *listing = opendir(folder);

        for (struct dirent *entry; listing && (entry = readdir(listing));)
                if (ends_with(entry->d_name, ".0"))
                        return true;
        return false;
}

/* A folder is read on demand, whereas the system's bundle takes tens of milliseconds to parse. */
static void trust_authorities(void)
{
        const char *file = getenv("CURL_CA_BUNDLE") ?: getenv("SSL_CERT_FILE");

        SSL_CTX_set_default_verify_dir(context);
        if (file)
                SSL_CTX_load_verify_file(context, file);
        else if (!getenv("SSL_CERT_DIR") && !has_indexed_certificates(X509_get_default_cert_dir()))
                SSL_CTX_set_default_verify_file(context);
        /* A server's own certificate, or an intermediate one, may be what the caller has named. */
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

static int choose_protocol(SSL *tls, const uint8_t **chosen, uint8_t *size, const uint8_t *offered,
                           unsigned offered_size, void *unused)
{
        static const uint8_t spoken[] = "\010http/1.1";

        (void)tls, (void)unused;
        return SSL_select_next_proto((uint8_t **)chosen, size, spoken, sizeof spoken - 1, offered,
                                     offered_size) == OPENSSL_NPN_NEGOTIATED
                       ? SSL_TLSEXT_ERR_OK
                       : SSL_TLSEXT_ERR_NOACK;
}

/* One for both sides, since each takes a millisecond to make. */
SSL *tls_new(void)
{
        if (!context && (context = SSL_CTX_new(TLS_method()))) {
                SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
                SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
                /* Tickets would be written to a worker that may have sent its last bytes and closed. */
                SSL_CTX_set_num_tickets(context, 0);
                SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
                SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
                trust_authorities();
        }
        return context ? SSL_new(context) : NULL;
}

static bool expect_host(SSL *tls, const char *host)
{
        struct in6_addr address;

        if (!host_address(host, &address))
                return SSL_set_tlsext_host_name(tls, host) && SSL_set1_host(tls, host);
        bool ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
        return X509_VERIFY_PARAM_set1_ip(SSL_get0_param(tls), address.s6_addr + (ipv4 ? 12 : 0),
                                         ipv4 ? 4 : 16);
}

SSL *tls_for_upstream(const char *host)
{
        SSL *tls = tls_new();

        if (!tls || !expect_host(tls, host)) {
                SSL_free(tls);
                return NULL;
        }
        SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
        SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        SSL_set_connect_state(tls);
        return tls;
}

int fail_in_tls(cloche_error *error, const char *step)
{
        return fail(error, "%s: %s", step, ERR_reason_error_string(ERR_peek_error()) ?: "it broke off");
}

int tls_explain(const SSL *tls, cloche_error *error)
{
        long verdict = tls ? SSL_get_verify_result(tls) : X509_V_OK;

        if (verdict == X509_V_OK)
                return fail_in_tls(error, "TLS has failed");
        error_set(error, 0, "its certificate is not valid: %s", X509_verify_cert_error_string(verdict));
        if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH ||
            verdict == X509_V_ERR_CERT_HAS_EXPIRED)
                return -1;
        return fail_advising(error, "name its authority's certificate in Cloche's own SSL_CERT_FILE");
}
