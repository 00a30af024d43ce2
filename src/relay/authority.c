#include "relay/authority.h"

#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "relay/tls.h"

enum {
        /* Its key ends with the launch, so the dates need only cover a sandbox that lives long, and a worker
         * whose clock is faked. */
        DAYS_BEFORE = 7,
        DAYS_AFTER = 3650,
};

DEFINE_SCOPED(X509 *, X509_free)

struct extension {
        int kind;
        const char *value; /* as in OpenSSL's configuration files */
};

static struct {
        const struct relay *relays;
        EVP_PKEY *key, *servers_key;
        X509 *certificate, *servers[MOST_PORTS_AND_RELAYS];
} authority;

static bool describe(X509 *certificate, EVP_PKEY *key, const X509 *issuer)
{
        X509_NAME *name = X509_get_subject_name(certificate);
        const char *role = issuer ? "Cloche relay" : "Cloche authority of one launch";
        uint64_t serial;

        /* The certificate has no common name, since some clients would check that against the name
         * constraints. */
        return X509_set_version(certificate, X509_VERSION_3) &&
               RAND_bytes((uint8_t *)&serial, sizeof serial) > 0 &&
               ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
               X509_time_adj_ex(X509_getm_notBefore(certificate), -DAYS_BEFORE, 0, NULL) &&
               X509_time_adj_ex(X509_getm_notAfter(certificate), DAYS_AFTER, 0, NULL) &&
               X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC, (const uint8_t *)role, -1, -1, 0) &&
               X509_set_issuer_name(certificate, issuer ? X509_get_subject_name(issuer) : name) &&
               X509_set_pubkey(certificate, key);
}

/* The first one is the authority's own. */
static X509 *issue(EVP_PKEY *key, const struct extension *extensions, size_t count)
{
        scoped(X509_free_pointer) X509 *certificate = X509_new();
        X509V3_CTX parties;

        if (!key || !certificate || !describe(certificate, key, authority.certificate))
                return NULL;
        X509V3_set_ctx(&parties, authority.certificate ?: certificate, certificate, NULL, NULL, 0);
        for (size_t i = 0; i < count; i++) {
                X509_EXTENSION *extension =
                        X509V3_EXT_nconf_nid(NULL, &parties, extensions[i].kind, extensions[i].value);
                bool added = extension && X509_add_ext(certificate, extension, -1);

                X509_EXTENSION_free(extension);
                if (!added)
                        return NULL;
        }
        return X509_sign(certificate, authority.key, EVP_sha256()) ? take(certificate) : NULL;
}

/* Gives whether it is an address. */
static bool write_name(struct buffer *text, const char *host)
{
        struct in6_addr address;
        bool is_address = host_address(host, &address), in_brackets = *host == '[';

        buffer_format(text, "%s:%.*s", is_address ? "IP" : "DNS", (int)strlen(host) - 2 * in_brackets,
                      host + in_brackets);
        return is_address;
}

/* A kind of name that has no constraint would be free, so both kinds get one. */
static void write_constraints(struct buffer *text, const struct network *network)
{
        bool has_address = false, has_name = false;

        buffer_format(text, "critical");
        list_each (relay, &network->relays) {
                if (!relay->secure)
                        continue;
                buffer_format(text, ",permitted;");
                if (!write_name(text, relay->endpoint.host)) {
                        has_name = true;
                        continue;
                }
                has_address = true;
                buffer_format(text, *relay->endpoint.host == '[' ? "/ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
                                                                 : "/255.255.255.255");
        }
        if (!has_name)
                buffer_format(text, ",permitted;DNS:invalid");
        if (!has_address)
                buffer_format(text, ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
}

int authority_create(const struct network *network, cloche_error *error)
{
        scoped_buffer struct buffer constraints = { 0 };

        write_constraints(&constraints, network);
        TRY(buffer_check(&constraints, error));

        const struct extension extensions[] = {
                { NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
                { NID_key_usage, "critical,keyCertSign" },
                { NID_subject_key_identifier, "hash" },
                { NID_name_constraints, constraints.data },
        };
        authority.relays = network->relays.items;
        authority.key = EVP_EC_gen("P-256");
        authority.certificate = issue(authority.key, extensions, COUNT(extensions));
        return authority.certificate ? 0 : fail_in_tls(error, "cannot make its certificate authority");
}

const X509 *authority_certificate(void)
{
        return authority.certificate;
}

static X509 *issue_for_server(const char *host)
{
        scoped_buffer struct buffer name = { 0 };

        write_name(&name, host);
        const struct extension extensions[] = {
                { NID_subject_alt_name, buffer_bytes(&name).data },
                { NID_basic_constraints, "critical,CA:FALSE" },
                { NID_key_usage, "critical,digitalSignature" },
                { NID_ext_key_usage, "serverAuth" },
                { NID_authority_key_identifier, "keyid:always" },
        };
        authority.servers_key = authority.servers_key ?: EVP_EC_gen("P-256");
        return issue(authority.servers_key, extensions, COUNT(extensions));
}

SSL *authority_accept(const struct relay *relay)
{
        X509 **certificate = &authority.servers[relay - authority.relays];

        *certificate = *certificate ?: issue_for_server(relay->endpoint.host);
        SSL *tls = *certificate ? tls_new() : NULL;
        if (!tls || !SSL_use_cert_and_key(tls, *certificate, authority.servers_key, NULL, 1)) {
                SSL_free(tls);
                return NULL;
        }
        /* Without this, OpenSSL would search the roots for a chain to send. */
        SSL_set_mode(tls, SSL_MODE_NO_AUTO_CHAIN);
        SSL_set_accept_state(tls);
        return tls;
}

void authority_prepare(const struct network *network)
{
        list_each (relay, &network->relays)
                if (relay->secure)
                        return SSL_free(authority_accept(relay));
}
