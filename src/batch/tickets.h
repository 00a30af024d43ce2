/* From the jobs' file to one ticket a job. */
#pragma once

#include "batch/state.h"

/* Validates every line, and gives each a ticket. */
int tickets_issue(cloche_batch *batch, cloche_error *error);
void tickets_release(cloche_batch *batch);

/* NULL if no job has that name. */
struct ticket *ticket_find(const cloche_batch *batch, const char *name);
int ticket_text(const cloche_batch *batch, const struct ticket *ticket, struct buffer *text,
                cloche_error *error);

/* Puts the job's place before the message. */
int fail_at_job(const cloche_batch *batch, const struct job *job, cloche_error *error);

/* Parses its line, with the job's place in an error. */
int ticket_load(const cloche_batch *batch, const struct ticket *ticket, struct job *job, cloche_error *error);
