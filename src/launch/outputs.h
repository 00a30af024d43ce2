/* A worker's standard output and error, and Cloche's notices, on their way to the caller. This half of the
 * streams works by itself, from any sources, so that another process than the caller can run it. */
#pragma once

#include "launch/output.h"

enum {
        OUTPUTS_EVENT_COUNT = 2 * OUTPUT_EVENT_COUNT,
};

struct output_wishes {
        int sinks[2]; /* borrowed; -1 to capture */
        bool log_limit_given;
        uint64_t log_limit;
        bool terminal; /* the first source is a terminal's master */
};

struct outputs {
        struct output_wishes wishes;
        struct output each[2];
        const struct matcher *matcher;
        bool merged;        /* both sinks are one place, so both streams share the first source */
        bool screen_is_raw; /* a notice then ends with a carriage return too */
        bool ending, hang_up;
        _Atomic bool hurried;
};

/* Acquires nothing. After it, set `each[i].source` to non-blocking descriptors, which become the outputs'. */
void outputs_init(struct outputs *outputs, const struct output_wishes *wishes);

/* Uses OUTPUTS_EVENT_COUNT numbers of `events`, from its first on. `matcher` must outlive the outputs. */
int outputs_start(struct outputs *outputs, const struct matcher *matcher, struct events events,
                  cloche_error *error);

/* `event` counts from the first number. After a failure, cancel the worker and go on handling events. */
int outputs_handle(struct outputs *outputs, uint32_t event, cloche_error *error);

/* True once, when the reader of the worker's terminal has left. Unlike a pipe, a terminal does not tell the
 * worker so: send it SIGPIPE and cancel it. */
bool outputs_take_hang_up(struct outputs *outputs);

/* Says "cloche: line", redacted, on standard error if that is connected. `line` may be NULL. After
 * outputs_end it comes behind all of the worker's output. */
void outputs_notice(struct outputs *outputs, const char *line);

/* The worker has ended: what its sources hold now is still passed on. Handle events until it is delivered. */
int outputs_end(struct outputs *outputs, cloche_error *error);
bool outputs_delivered(const struct outputs *outputs);

/* From now on a reader that stalls after the worker's end loses the rest. Safe in a signal handler. */
void outputs_hurry(struct outputs *outputs);

void outputs_release(struct outputs *outputs);
