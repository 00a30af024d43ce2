/* The back end that asks the kernel for namespaces itself. */
#pragma once

#include "backend/identity.h"

/* The flags with which to clone the sandbox's first process. */
unsigned long native_namespaces(const struct identity *identity);

/* In that process: builds the sandbox around itself and supervises. */
_Noreturn void native_supervise(struct order *order, const struct identity *identity);

/* For a keeper: both of the above. */
int native_start(struct order *order, const struct identity *identity, int *pidfd, cloche_error *error);
