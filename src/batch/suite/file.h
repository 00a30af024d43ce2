/* A suite's file: its datasets, implementations, parameter values and evaluator. */
#pragma once

#include "base/json.h"
#include "batch/common.h"

enum {
        MOST_ATTEMPTS = 100000,
};

struct suite {
        json_t *document; /* NULL for a batch that is no suite */
        json_t *datasets, *implementations, *evaluator;
        json_t *combinations; /* one object for each way to choose the parameters' values */
        uint64_t repeats, warmups;
};

void suite_release(struct suite *suite);

/* Checks the form of the file, and notes its launch files in `common`, whose folder is the file's. */
int suite_parse(struct suite *suite, struct bytes text, const char *name, struct arena *arena,
                struct common *common, cloche_error *error);
