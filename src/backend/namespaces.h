/* Whether this host lets a launch have namespaces. A launch without them has another private directory, so
 * the caller must know before it writes the order. */
#pragma once

#include "spec/spec.h"

/* A host that lets only bubblewrap create namespaces knows it by this path. */
#define SYSTEM_BWRAP "/usr/bin/bwrap"

/* True if neither Cloche nor bubblewrap can build a sandbox here. Where nothing speaks against namespaces it
 * makes only a few cheap calls. */
bool lacks_namespaces(const struct user *user);
