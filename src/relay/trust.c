#include "relay/trust.h"

#include <openssl/pem.h>
#include <openssl/sha.h>

#include "base/file.h"
#include "relay/authority.h"
#include "relay/loop.h"
#include "relay/tally.h"
#include "relay/tls.h"

#define LARGEST_BUNDLE (4 * MIB)

/* Making the key store takes a millisecond, which the first request would feel. No Java starts this quickly.
 */
#define KEY_STORE_DELAY (30 * MILLISECOND)

DEFINE_SCOPED(BIO *, BIO_free)

static struct {
        struct actor actor;
        uint64_t due;
        struct buffer bundle;
        int file;
} key_store;

static void put_number(struct buffer *store, uint64_t number, size_t size)
{
        while (size--)
                buffer_append(store, &(uint8_t){ (uint8_t)(number >> 8 * size) }, 1);
}

static void put_entry(struct buffer *entries, size_t index, const uint8_t *certificate, size_t size)
{
        const unsigned trusted_certificate = 2, alias_size = 8;

        put_number(entries, trusted_certificate, 4);
        put_number(entries, alias_size, 2);
        buffer_format(entries, "%0*zu", alias_size, index);
        put_number(entries, 0, 8); /* its date */
        put_number(entries, strlen("X.509"), 2);
        buffer_format(entries, "X.509");
        put_number(entries, size, 4);
        buffer_append(entries, certificate, size);
}

/* A digest of the usual password in UTF-16, a phrase that the format fixes, and the store. */
static void put_seal(struct buffer *store)
{
        scoped_buffer struct buffer sealed = { 0 };
        uint8_t digest[SHA_DIGEST_LENGTH] = { 0 };

        for (const char *letter = "changeit"; *letter; letter++)
                put_number(&sealed, (uint8_t)*letter, 2);
        buffer_format(&sealed, "Mighty Aphrodite");
        buffer_append(&sealed, store->data, store->size);
        store->exhausted |= sealed.exhausted || !SHA1((uint8_t *)sealed.data, sealed.size, digest);
        buffer_append(store, digest, sizeof digest);
}

/* Java's JKS format. OpenSSL can mark a certificate in PKCS #12 as trusted by Java only from 3.2 on. */
static void make_key_store(struct bytes bundle, struct buffer *store)
{
        scoped(BIO_free_pointer) BIO *text = BIO_new_mem_buf(bundle.data, (int)bundle.size);
        scoped_buffer struct buffer entries = { 0 };
        const unsigned magic = 0xfeedfeed, version = 2;
        size_t count = 0;
        uint8_t *certificate;
        long size;

        while (text && PEM_bytes_read_bio(&certificate, &size, NULL, PEM_STRING_X509, text, NULL, "")) {
                put_entry(&entries, count++, certificate, (size_t)size);
                OPENSSL_free(certificate);
        }
        put_number(store, magic, 4);
        put_number(store, version, 4);
        put_number(store, count, 4);
        buffer_append(store, entries.data, entries.size);
        store->exhausted |= entries.exhausted || !text;
        put_seal(store);
}

static int fill(int *file, const struct buffer *content, cloche_error *error)
{
        scoped_fd int filled = take_fd(file);

        TRY(buffer_check(content, error));
        if (write_all(filled, content->data, content->size) < 0)
                return fail_errno(error, "cannot write the certificates in " NETWORK_FOLDER);
        return 0;
}

static int fill_key_store(cloche_error *error)
{
        scoped_buffer struct buffer store = { 0 };

        make_key_store(buffer_bytes(&key_store.bundle), &store);
        buffer_release(&key_store.bundle);
        return fill(&key_store.file, &store, error);
}

static void fill_key_store_when_due(struct actor *actor)
{
        cloche_error error;

        if (clock_now() < key_store.due)
                return actor_wake_at(actor, key_store.due);
        actor_end(actor);
        if (fill_key_store(&error) < 0)
                tally_failed(error.message);
}

int trust_write(struct trust_files *files, cloche_error *error)
{
        scoped(BIO_free_pointer) BIO *text = BIO_new(BIO_s_mem());
        struct buffer *bundle = &key_store.bundle;
        /* Programs that bring their own roots lose them to the variables, so an image without any gets the
         * host's. */
        scoped_fd int roots = files->own_roots >= 0 ? take_fd(&files->own_roots) : open_system_roots();
        char *own;

        if (!text || !PEM_write_bio_X509(text, authority_certificate()))
                return fail_in_tls(error, "cannot write its authority's certificate");
        size_t size = (size_t)BIO_get_mem_data(text, &own);
        buffer_append(bundle, own, size);
        TRY(fill(&files->authority, bundle, error));
        if (roots >= 0)
                TRY(read_stream(roots, "the system's root certificates", LARGEST_BUNDLE, bundle, error));
        TRY(fill(&files->roots, bundle, error));
        key_store.file = take_fd(&files->key_store);
        if (files->awaited)
                return fill_key_store(error);
        key_store.due = clock_now() + KEY_STORE_DELAY;
        actor_start(&key_store.actor, fill_key_store_when_due);
        return 0;
}
