#include "secret/store.h"

#include <search.h>

#include "base/arena.h"
#include "secret/entry_index.h"
#include "secret/vault.h"

#define COUNT_LIMIT 10000
#define TOTAL_SIZE_LIMIT (16 * MIB)

struct cloche_secrets {
        struct arena arena;
        struct vault vault;
        LIST(struct secret *) in_order;
        void *by_name; /* a tsearch() tree */
        size_t total_size;
        string_list plain;
};

static int compare_names(const void *a, const void *b)
{
        return strcmp(((const struct secret *)a)->name, ((const struct secret *)b)->name);
}

cloche_secrets *cloche_secrets_new(void)
{
        return calloc(1, sizeof(cloche_secrets));
}

void cloche_secrets_free(cloche_secrets *secrets)
{
        if (!secrets)
                return;
        tdestroy(secrets->by_name, leave_to_arena);
        vault_release(&secrets->vault);
        arena_release(&secrets->arena);
        free(secrets);
}

size_t cloche_secrets_count(const cloche_secrets *secrets)
{
        return secrets ? secrets->in_order.count : 0;
}

const struct secret *secrets_at(const cloche_secrets *secrets, size_t index)
{
        return index < cloche_secrets_count(secrets) ? secrets->in_order.items[index] : NULL;
}

const char *cloche_secrets_name(const cloche_secrets *secrets, size_t index)
{
        const struct secret *secret = secrets_at(secrets, index);

        return secret ? secret->name : NULL;
}

const struct secret *secrets_find(const cloche_secrets *secrets, const char *name)
{
        const struct secret *const *found =
                secrets ? tfind(&(struct secret){ .name = name }, &secrets->by_name, compare_names) : NULL;

        return found ? *found : NULL;
}

int secret_check_name(struct bytes name, cloche_error *error)
{
        static const char reserved[] = "CLOCHE_PROTOCOL_";

        if (!is_variable_name(name))
                return fail(error,
                            "a secret's name must match [A-Za-z_][A-Za-z0-9_]*; this one is not shown, "
                            "as it may be a value");
        if (name.size >= strlen(reserved) && memcmp(name.data, reserved, strlen(reserved)) == 0)
                return fail(error, "names that start with %s are reserved; give the secret another",
                            reserved);
        return 0;
}

int secret_fail_too_large(cloche_error *error)
{
        return fail(error, "the value is above the limit of 1 MiB for a secret");
}

static int check_value(struct bytes value, cloche_error *error)
{
        if (!value.size)
                return fail(error, "the value is empty; give it one, or leave this secret out");
        if (value.size > SECRET_SIZE_LIMIT)
                return secret_fail_too_large(error);
        if (memchr(value.data, '\0', value.size))
                return fail(error, "the value holds a NUL byte; encode it as text, such as base64");
        return 0;
}

static int check_room(const cloche_secrets *secrets, const struct secret *secret, cloche_error *error)
{
        if (secrets_find(secrets, secret->name))
                return fail(error, "%s is bound twice; keep one of its sources", secret->name);
        if (secrets->in_order.count == COUNT_LIMIT)
                return fail(error, "there are more secrets than the limit of 10,000");
        if (secrets->total_size + secret->value.size > TOTAL_SIZE_LIMIT)
                return fail(error, "the secrets together are above the limit of 16 MiB");
        return 0;
}

static int enter(cloche_secrets *secrets, struct secret *secret, cloche_error *error)
{
        size_t count = secrets->in_order.count;

        list_add(&secrets->arena, &secrets->in_order, secret);
        if (secrets->arena.exhausted || !tsearch(secret, &secrets->by_name, compare_names)) {
                secrets->in_order.count = count;
                return fail_memory(error);
        }
        secrets->total_size += secret->value.size;
        return 0;
}

int secrets_add(cloche_secrets *secrets, struct secret secret, cloche_error *error)
{
        TRY(secret_check_name(bytes_of(secret.name), error));
        TRY(check_value(secret.value, error));
        TRY(check_room(secrets, &secret, error));

        struct secret *copy = arena_allocate(&secrets->arena, sizeof *copy);
        if (!copy)
                return fail_memory(error);
        copy->name = arena_string(&secrets->arena, secret.name);
        copy->file = secret.file ? arena_string(&secrets->arena, secret.file) : NULL;
        copy->source = source_copy(&secrets->arena, secret.source);
        copy->value = (struct bytes){ vault_store(&secrets->vault, secret.value), secret.value.size };
        if (!copy->value.data)
                return fail_errno(error, "cannot get guarded memory");
        return enter(secrets, copy, error);
}

int secrets_add_plain(cloche_secrets *secrets, const char *name, const char *value, cloche_error *error)
{
        list_add(&secrets->arena, &secrets->plain, arena_format(&secrets->arena, "%s=%s", name, value));
        return arena_check(&secrets->arena, 0, error);
}

const string_list *secrets_plain(const cloche_secrets *secrets)
{
        static const string_list none;

        return secrets ? &secrets->plain : &none;
}

void secrets_truncate(cloche_secrets *secrets, size_t count, size_t plain_count)
{
        secrets->plain.count = plain_count;
        while (secrets->in_order.count > count) {
                const struct secret *secret = secrets->in_order.items[--secrets->in_order.count];

                tdelete(secret, &secrets->by_name, compare_names);
                secrets->total_size -= secret->value.size;
        }
}

int cloche_secrets_bind(cloche_secrets *secrets, const char *name, const void *value, size_t size,
                        cloche_error *error)
{
        TRY(secret_check_name(bytes_of(name), error));
        if (secrets_add(secrets, (struct secret){ .name = name, .value = { value, size } }, error) < 0)
                return fail_within(error, "secret %s", name);
        return 0;
}
