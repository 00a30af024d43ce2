/* What a suite needs to know of an attempt before it runs one. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

/* Of the dataset in `folder`. `data_hash` belongs to the receipt. */
int receipt_read(struct arena *arena, const char *folder, json_t **receipt, const char **data_hash,
                 cloche_error *error);
