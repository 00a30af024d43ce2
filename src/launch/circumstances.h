/* What a record says about when, where and under what a worker ran. None of it enters the identity. */
#pragma once

#include "base/json.h"
#include "supervisor/protocol.h"

/* Reads what describing will need, at a time when nobody waits for it. */
void prepare_circumstances(void);

/* Each gives NULL when memory runs out. */

/* In UTC, as RFC 3339 has it. */
json_t *describe_date(struct timespec date);
json_t *describe_host(void);
json_t *describe_rlimits(const struct conditions *conditions);
