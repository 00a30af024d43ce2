/* The back end that asks the kernel for namespaces itself. */
#pragma once

#include "backend/order.h"

/* A name that resolves everywhere, and that tells nothing about the host. */
#define SANDBOX_HOST_NAME "localhost"

/* Whether AppArmor would let this program create the namespaces, but not use them. Sets errno. */
bool native_is_restricted(const struct account *account);

/* The flags with which to clone the sandbox's first process. */
unsigned long native_namespaces(const struct account *account);

/* In that process: builds the sandbox around itself and supervises. */
_Noreturn void native_supervise(struct order *order);

/* For a keeper: clones that process. */
int native_start(struct order *order, int *pidfd, cloche_error *error);

/* Steps that a template takes again. `user_namespace` is from enter_view, and is closed. */
int leave_network(struct supervisor_order *order, cloche_error *error);
int native_confine(const struct order *order, int user_namespace, cloche_error *error);
