/* One stream, from the worker through the redactor to a sink. While the sink is busy nothing is read, so the
 * worker waits as it would for a slow reader of its own. */
#pragma once

#include "launch/binary.h"
#include "launch/censor.h"
#include "launch/widening.h"

enum {
        OUTPUT_SOURCE,
        OUTPUT_SINK,
        OUTPUT_TIMER,
        OUTPUT_EVENT_COUNT,
};

struct output {
        /* Its owner sets these. */
        int source;       /* a pipe or a terminal's master, which does not block; or -1 */
        bool is_terminal; /* the source */
        bool continues;   /* the source may be read on after the worker's end */
        bool interactive; /* someone may wait for what is held back */
        bool hurried;     /* after the worker's end, a reader that stalls loses the rest */
        /* If set before the first event: gets the raw bytes too, until it is above its limit. */
        struct buffer *raw;
        size_t raw_limit;

        enum {
                OUTPUT_RUNNING,
                OUTPUT_DRAINING, /* the worker has ended, and `left` bytes are still to be read */
                OUTPUT_DRAINED,
        } phase;
        size_t left;
        bool is_watched, has_hung_up, is_abandoned;
        bool is_unfinished; /* it continues, and had writers at the end */

        struct events events;
        int timer;
        bool timer_runs;
        uint64_t deadline;

        struct censor censor;
        struct stream_head head;
        struct buffer last_notices; /* wait for the rest of the worker's output */
        bool was_dropped;           /* since it was hurried */

        bool may_splice;  /* nothing is hidden or cut, and both ends are pipes */
        bool is_flowing;  /* the last move was large */
        uint64_t spliced; /* bytes that went past the redactor */
        struct widening widening;
        struct sink sink;
};

void output_init(struct output *output, struct destination to);

/* Without a source, it only carries notices. */
int output_start(struct output *output, const struct matcher *matcher, uint64_t limit, struct events events,
                 cloche_error *error);

/* A sink that nobody reads any more is no failure: the source is closed, so that the worker learns of it as
 * it would without Cloche. */
int output_handle(struct output *output, uint32_t event, cloche_error *error);

/* Passes on what the source holds now, and waits for the sink until the deadline. */
int output_catch_up(struct output *output, uint64_t deadline, cloche_error *error);

/* Is left out if the limit has no room for all of it, or if too much waits for the reader already. */
void output_add_notice(struct output *output, struct bytes text);

int output_end(struct output *output, cloche_error *error);
bool output_is_delivered(const struct output *output);

/* Once it is delivered: whether some process may still write to the source; and reading on, for `to`. */
bool output_has_writers(const struct output *output);
int output_continue(struct output *output, struct destination to, cloche_error *error);

cloche_counts output_counts(const struct output *output);
void output_release(struct output *output);
