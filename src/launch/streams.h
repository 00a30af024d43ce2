/* Everything that passes between a caller and one worker: input, output, terminal, protocol and notices.
 *
 * The order of calls: init, open, give the far ends to the worker and close them, start the output and the
 * input, handle events, end, handle events until all is delivered, release. After init, any later step may be
 * left out. The object must not move. */
#pragma once

#include "launch/input.h"
#include "launch/outputs.h"
#include "spec/spec.h"

enum {
        STREAMS_FAR_END_COUNT = 5, /* the worker's descriptors 0 to 4 */
        STREAMS_EVENT_COUNT = OUTPUTS_EVENT_COUNT + INPUT_EVENT_COUNT,
};

struct stream_wishes {
        int input;         /* borrowed; -1 for none */
        struct bytes text; /* the input if there is no descriptor; is copied by streams_open */
        const char *file;  /* canonical, or NULL; the input in place of both */
        struct output_wishes output;
        const int *sandbox_root;   /* of a running sandbox, to open the terminal there; NULL for the host */
        const char *terminal_type; /* for TERM; NULL for this process's */
        bool protocol;             /* descriptors 3 and 4, and no input */
};

struct streams {
        struct stream_wishes wishes;
        struct input input;
        struct outputs outputs;
        struct terminal terminal;
        int protocol[2];                     /* the caller's ends: for requests, and for answers */
        int far_ends[STREAMS_FAR_END_COUNT]; /* borrowed; -1 is /dev/null, or closed from 3 on */
        int owned[STREAMS_FAR_END_COUNT];    /* those of them that are closed once the worker has them */

        /* What the output must know if another process keeps the input and the caller's terminal. */
        struct {
                bool input_is_open, screen_is_raw;
        } elsewhere;
};

/* What the spec asks for. This also decides whether the worker gets a terminal. */
struct stream_wishes stream_wishes_of(const cloche_spec *spec, bool protocol);

/* Acquires nothing. */
void streams_init(struct streams *streams, struct stream_wishes wishes);

/* Makes the pipes or the terminal, and fills `far_ends`. Nothing of the spec is needed after this. */
int streams_open(struct streams *streams, cloche_error *error);

/* The two halves of streams_open, for when input and output are in different processes. A terminal that has a
 * master already keeps it. */
int streams_open_input(struct streams *streams, cloche_error *error);
int streams_open_outputs(struct streams *streams, cloche_error *error);

void streams_close_far_ends(struct streams *streams);

/* Both take the same `events`, and use STREAMS_EVENT_COUNT numbers from its first on. Start the output even
 * if the worker could not be started, for the notices. `matcher` must outlive the streams. */
int streams_start_output(struct streams *streams, const struct matcher *matcher, struct events events,
                         cloche_error *error);
int streams_start_input(struct streams *streams, struct events events, cloche_error *error);

/* `event` counts from the first number. After a failure, cancel the worker and go on handling events. After
 * each event, ask outputs_take_hang_up. */
int streams_handle(struct streams *streams, uint32_t event, cloche_error *error);

/* As outputs_notice. `context` is the streams. */
void streams_notice(void *context, const char *line);

/* Job control: gives the caller's terminal back, and takes it again. */
int streams_suspend(struct streams *streams, cloche_error *error);
int streams_resume(struct streams *streams, cloche_error *error);

/* The worker has ended. Gives back the input that it has not read, and begins to pass on the last output. */
int streams_end(struct streams *streams, cloche_error *error);

/* Ask after streams_end and after each later event. Once it is true, the caller has its terminal back. */
bool streams_delivered(struct streams *streams);

cloche_output streams_result(const struct streams *streams, cloche_stream stream);
void streams_release(struct streams *streams);

static inline bool streams_have_terminal(const struct streams *streams)
{
        return streams->terminal.master >= 0;
}
