/* The threads that answer one command's calls. Each waits in the kernel for a call, and one that takes a call
 * while no other waits starts another first. So a slow call holds up no other. */
#pragma once

#include "broker/call.h"

struct listener;

/* Takes `fd` over, even if it fails with NULL. The rules and the context must last as long as the process. */
struct listener *listener_new(int fd, const call_rule_list *rules, const struct call_context *context);

/* Starts the first thread. */
int listener_serve(struct listener *listener);

/* Calls that come afterwards fail with ENOSYS. The last thread to end frees the listener. */
void listener_retire(struct listener *listener);

/* A detached thread. Returns -1 with errno set. */
int start_broker_thread(void *(*run)(void *), void *argument);
