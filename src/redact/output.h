/* What leaves a redactor: cut to its limit, and gathered into few calls of the sink. */
#pragma once

#include "base/buffer.h"

struct output {
        cloche_sink sink;
        void *context;
        uint64_t limit, size;
        bool cut;
        struct bytes borrowed; /* a first piece, which is copied only if others follow */
        struct buffer gathered;
};

/* `piece` must last until output_flush. */
int output_add(struct output *output, struct bytes piece, cloche_error *error);
int output_flush(struct output *output, cloche_error *error);
