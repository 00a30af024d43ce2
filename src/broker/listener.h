/* The threads that answer one command's calls. The kernel wakes every thread that waits for a call, so only
 * one does. Another stands by, and steps in when a handler is slow or calls queue up; a third then takes its
 * place. A thread that finishes while another waits in the kernel goes back to standing by. */
#pragma once

#include "broker/call.h"

struct listener;

/* Takes `fd` over, even if it fails with NULL. The rules and the context must last as long as the process. */
struct listener *listener_new(int fd, const call_rule_list *rules, const struct call_context *context);

/* Starts the first thread that answers calls. */
int listener_serve(struct listener *listener);

/* In place of listener_serve, when the descriptor is readable: answers one call on this thread. */
void listener_answer(struct listener *listener);

/* Calls that come afterwards fail with ENOSYS. The last thread to end frees the listener. */
void listener_retire(struct listener *listener);
