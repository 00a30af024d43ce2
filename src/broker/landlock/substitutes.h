/* What a worker gets when it opens a masked, filtered or generated file: a file in memory. */
#pragma once

#include "broker/call.h"
#include "plan/view/rule.h"

/* Answers a call that opens `path` for reading, with `flags`. */
verdict answer_with_substitute(const struct call *call, const char *path, const struct rule *rule, int flags);
