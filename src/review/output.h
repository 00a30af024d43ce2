/* The helper's output, which the library passes on. */
#pragma once

#include "base/buffer.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"

struct output {
        struct buffer text;
        unsigned flags; /* cloche_stage_flags */
};

/* Writes `prefix`, `text` and a line end. On a terminal the text is made harmless. `colour` may be NULL. */
void output_bytes(struct output *output, const char *colour, const char *prefix, struct bytes text);
void output_line(struct output *output, const char *colour, const char *format, ...) PRINTF(3);

int output_flush(struct output *output, cloche_error *error);
