/* What a job is expected to do, and the word for whether it did. */
#pragma once

#include "spec/spec.h"

#define ACCEPTED "accepted"

struct expectation {
        bool is_given;
        int status;
        const char *output; /* the absolute path of a file, or NULL if any output will do */
};

/* From the value of "expect". The path goes into the spec's arena, and starts at `folder`. */
int expectation_parse(struct expectation *expectation, json_t *value, cloche_spec *spec, const char *folder,
                      cloche_error *error);

/* `log` is the job's standard output. The verdict is NULL for a job that did not get its chance. */
int expectation_judge(const struct expectation *expectation, const json_t *record, int log,
                      const char **verdict, cloche_error *error);

/* Sorts the canonical paths of a batch's expected outputs. A folder that holds many and nothing else takes
 * their place, since each mask costs every job a mount. */
void answers_settle(struct arena *arena, string_list *answers);
