/* How the sources of secrets add to the store. */
#pragma once

#include "base/file.h"
#include "secret/secrets.h"

#define SECRET_SIZE_LIMIT MIB

int secret_check_name(struct bytes name, cloche_error *error);
int secret_fail_too_large(cloche_error *error);

/* Checks and copies all of `secret`. A message leaves out a name that is not bound yet: in a broken env file,
 * what passes for a name may be a piece of a value. */
int secrets_add(cloche_secrets *secrets, struct secret secret, cloche_error *error);

int secrets_add_plain(cloche_secrets *secrets, const char *name, const char *value, cloche_error *error);

/* Drops all but the first `count` secrets and the first `plain_count` plain entries. */
void secrets_truncate(cloche_secrets *secrets, size_t count, size_t plain_count);
