/* The broker's threads. They count towards RLIMIT_NPROC along with the worker's processes, and their number
 * varies. So a sandbox with that limit starts a fixed reserve of them, and the limit is raised by that
 * number. */
#pragma once

/* Both return -1 with errno set. */
int reserve_broker_threads(void);

/* On a thread of the reserve, or if all are taken on a new one. */
int start_broker_thread(void *(*run)(void *), void *argument);

unsigned reserved_broker_threads(void);
