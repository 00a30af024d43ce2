/* Whether a value that nobody declared secret should be taken for one. Each of the three tests includes the
 * one before it. */
#pragma once

#include "base/text.h"
#include "secret/shapes.h"

/* The password in a value that is a URL; empty if there is none. */
struct bytes url_password(struct bytes value);

/* Searches for the credentials that a value holds by their shape, or after a secret name as in "?key=abc". */
bool find_secrets_within(struct bytes value, struct finder finder);

/* The first of those, or empty. */
struct bytes secret_within(struct bytes value);

/* Whether it has a secret name, or is a URL with a password. */
bool is_labelled_secret(struct bytes name, struct bytes value);

/* The same, or secret_within finds something. */
bool looks_secret(struct bytes name, struct bytes value);

/* The same, or it is long and random. This is only for files of settings, since a CI's own variables hold
 * many such values. */
bool looks_secret_in_file(struct bytes name, struct bytes value);
