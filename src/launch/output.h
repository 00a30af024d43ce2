/* One stream, from the worker through the redactor to a descriptor or a capture. */
#pragma once

#include "launch/events.h"
#include "redact/redact.h"

enum {
        OUTPUT_SOURCE,
        OUTPUT_SINK,
        OUTPUT_TIMER,
        OUTPUT_EVENT_COUNT,
};

struct output {
        struct events events;
        int source; /* a pipe or a terminal's master; -1 when it has ended */
        int sink;   /* the caller's; -1 to capture */
        struct buffer captured;
        cloche_redactor *redactor;
        bool splices;     /* nothing is hidden or cut, and the sink is a pipe */
        uint64_t spliced; /* bytes that so went past the redactor */
        bool enlarged, abandoned;
        int echo_timer;

        /* May be set before the first move, unless it splices: gets the raw bytes too, until it is above its
         * limit. */
        struct buffer *raw;
        size_t raw_limit;
};

int output_start(struct output *output, const struct matcher *matcher, uint64_t limit, cloche_error *error);

/* Moves what one read gives. Returns 1 if there may be more. A sink that nobody reads any more is no failure:
 * the source is closed, so that the worker learns of it as it would without Cloche. */
int output_move(struct output *output, cloche_error *error);

/* On a terminal: after a pause, shows the little that is held back, so that typing echoes. */
int output_await_echo(struct output *output, cloche_error *error);
int output_release_echo(struct output *output, cloche_error *error);

/* Moves what is left, once the worker's tree has ended. */
int output_finish(struct output *output, cloche_error *error);

cloche_output output_result(const struct output *output);
void output_release(struct output *output);
