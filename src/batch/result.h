/* A line of results.jsonl: a job's record, and where its logs are. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

struct result {
        json_t *heading;       /* has the job's name, line and logs */
        struct buffer line;    /* with its line end */
        struct buffer failure; /* what went wrong, in words; without data for a success */
        char verdict[16];      /* empty if it has none */
};

#define scoped_result scoped(result_release)

void result_release(struct result *result);

/* A file's name in which a job's own is only text. */
const char *file_stem(struct arena *arena, const char *job_name);
const char *log_name(struct arena *arena, const char *job_name, cloche_stream stream);

/* A result is made in three steps: the heading, the record, and what the batch adds. `text` is the record as
 * it was written already, or NULL. A NULL `record` or `additions` counts as being out of memory. */
int result_begin(struct result *result, const char *job_name, uint32_t line, cloche_error *error);
int result_add_record(struct result *result, const json_t *record, const char *text, cloche_error *error);
int result_end(struct result *result, const json_t *additions, cloche_error *error);

/* Between the last two: lets the verdict decide whether the job has failed. */
int result_judge(struct result *result, const char *verdict, cloche_error *error);

/* In one step, from a line that was parsed. */
int result_adopt(struct result *result, json_t *whole, cloche_error *error);

/* Of a record, a result, or an attempt's. */
bool record_succeeded(const json_t *record);
