/* A task's life: its options, its run on a thread of its own, and its end. */
#pragma once

#include "task/state.h"

cloche_task *task_new(const struct task_kind *kind);
