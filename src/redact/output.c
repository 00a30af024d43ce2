#include "redact/output.h"

enum {
        /* From here on, a call of the sink costs less than a copy. */
        LARGE_PIECE = 32 * 1024,
        GATHERED_LIMIT = 128 * 1024,
};

static int deliver(const struct output *output, struct bytes piece, cloche_error *error)
{
        if (piece.size && output->sink(output->context, piece.data, piece.size) < 0)
                return fail_errno(error, "cannot pass on the output");
        return 0;
}

int output_flush(struct output *output, cloche_error *error)
{
        struct bytes waiting = output->borrowed.size ? output->borrowed : buffer_bytes(&output->gathered);

        output->borrowed.size = output->gathered.size = 0;
        TRY(buffer_check(&output->gathered, error));
        return deliver(output, waiting, error);
}

int output_add(struct output *output, struct bytes piece, cloche_error *error)
{
        if (piece.size > output->limit - output->size) {
                piece.size = output->limit - output->size;
                output->cut = true;
        }
        if (!piece.size)
                return 0;
        output->size += piece.size;
        if (piece.size >= LARGE_PIECE) {
                TRY(output_flush(output, error));
                return deliver(output, piece, error);
        }
        if (!output->borrowed.size && !output->gathered.size) {
                output->borrowed = piece;
                return 0;
        }
        buffer_append(&output->gathered, output->borrowed.data, output->borrowed.size);
        buffer_append(&output->gathered, piece.data, piece.size);
        output->borrowed.size = 0;
        return output->gathered.size < GATHERED_LIMIT ? 0 : output_flush(output, error);
}
