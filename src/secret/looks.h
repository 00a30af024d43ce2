/* Whether a value that nobody declared secret should be taken for one. */
#pragma once

#include "base/text.h"

/* The password in a value that is a URL; empty if there is none. */
struct bytes url_password(struct bytes value);

bool looks_secret(struct bytes name, struct bytes value);
