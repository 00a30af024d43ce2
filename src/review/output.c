#include "review/output.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "stage/harmless.h"
#include "stage/reviewer.h"

void output_bytes(struct output *output, const char *colour, const char *prefix, struct bytes text)
{
        bool is_coloured = colour && output->flags & CLOCHE_STAGE_COLOUR;

        if (is_coloured)
                buffer_append(&output->text, colour, strlen(colour));
        buffer_append(&output->text, prefix, strlen(prefix));
        if (output->flags & (CLOCHE_STAGE_TERMINAL | CLOCHE_STAGE_COLOUR))
                append_harmless(&output->text, text);
        else
                buffer_append(&output->text, text.data, text.size);
        if (is_coloured)
                buffer_append(&output->text, "\033[m", 3);
        buffer_append(&output->text, "\n", 1);
}

void output_line(struct output *output, const char *colour, const char *format, ...)
{
        scoped_free char *line = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&line, format, arguments) < 0)
                line = NULL;
        va_end(arguments);
        output->text.exhausted |= !line;
        output_bytes(output, colour, "", bytes_of(line ?: ""));
}

int output_flush(struct output *output, cloche_error *error)
{
        TRY(buffer_check(&output->text, error));
        if (write_all(REVIEWER_OUTPUT, buffer_bytes(&output->text).data, output->text.size) < 0)
                return fail_errno(error, "cannot write the output");
        buffer_drop(&output->text, output->text.size);
        return 0;
}
