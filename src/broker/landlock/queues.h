/* POSIX's message queues. The whole host shares their names, so the sandbox's start with its token. */
#pragma once

#include "broker/call.h"

verdict on_opening_queue(struct call *call);
verdict on_unlinking_queue(struct call *call);

/* A step of remove_ipc_objects. */
void remove_queues(void);
