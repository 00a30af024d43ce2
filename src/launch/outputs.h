/* A worker's standard output and error, and Cloche's notices, on their way to the caller. This half of the
 * streams works by itself, from any sources, so that another process than the caller can run it. */
#pragma once

#include "launch/output.h"

enum {
        OUTPUTS_EVENT_COUNT = 2 * OUTPUT_EVENT_COUNT,
};

struct output_wishes {
        struct destination to[2];     /* one that leads nowhere is captured */
        cloche_notice_handler notice; /* NULL sends notices to standard error */
        void *notice_context;
        bool log_limit_given;
        uint64_t log_limit;
        bool terminal;  /* the first source is a terminal's master */
        bool continues; /* outputs_continue will be called, so the end does not finish the redactors */
};

struct outputs {
        struct output_wishes wishes;
        struct output each[2];
        struct buffer captured[2];
        const struct matcher *matcher;
        bool merged;        /* both sinks are one place, so both streams share the first source */
        uint64_t ceiling;   /* for the owner to set before the start: the --output-limit, or 0 */
        bool screen_is_raw; /* for the owner to set: a notice then ends with a carriage return too */
        bool interactive;   /* for the owner to set: the caller still keeps the worker's input open */
        bool hang_up, is_judged, has_continued;
        _Atomic bool hurried;
};

/* Acquires nothing, but the object must not move. Then set `each[i].source` to non-blocking descriptors,
 * which become the outputs'. */
void outputs_init(struct outputs *outputs, const struct output_wishes *wishes);

/* Uses OUTPUTS_EVENT_COUNT numbers of `events`, from its first on. `matcher` must outlive the outputs. */
int outputs_start(struct outputs *outputs, const struct matcher *matcher, struct events events,
                  cloche_error *error);

/* `event` counts from the first number. After a failure, cancel the worker and go on handling events. */
int outputs_handle(struct outputs *outputs, uint32_t event, cloche_error *error);

/* True once, when the reader of the worker's terminal has left. Unlike a pipe, a terminal does not tell the
 * worker so: send it SIGPIPE and cancel it. */
bool outputs_take_hang_up(struct outputs *outputs);

/* Whether the worker has written more than the ceiling. */
bool outputs_are_over_limit(const struct outputs *outputs);

/* Says "cloche: line", redacted, on standard error if that is connected. `line` may be NULL. After
 * outputs_end it comes behind all of the worker's output. */
void outputs_notice(struct outputs *outputs, const char *line);

/* Passes on what standard output holds now. It alone waits for the reader, and only for a moment. */
int outputs_flush(struct outputs *outputs, cloche_error *error);

/* The worker has ended: what its sources hold now is still passed on. Handle events until it is delivered. */
int outputs_end(struct outputs *outputs, cloche_error *error);
bool outputs_delivered(const struct outputs *outputs);

/* Processes in the background may outlast the worker and still hold its pipes. Once all is delivered and the
 * results are taken, call one of the next two functions. Otherwise such a process gets SIGPIPE when it writes
 * after the release. */

/* Hands over source 0 or 1; -1 if nothing can write to it any more. */
int outputs_take_source(struct outputs *outputs, size_t index);

/* Needs the wish `continues`. Both streams go on through their redactors, without a limit,
 * into `sink`. Handle events until all is delivered again, which is when the last writer has gone. */
int outputs_continue(struct outputs *outputs, cloche_sink sink, void *context, cloche_error *error);

/* From now on a reader that stalls after the worker's end loses the rest. Safe in a signal handler. */
void outputs_hurry(struct outputs *outputs);
bool outputs_were_dropped(const struct outputs *outputs);

cloche_output outputs_result(const struct outputs *outputs, size_t index);
void outputs_release(struct outputs *outputs);
