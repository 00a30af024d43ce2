#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
        MESSAGE_SIZE = sizeof(((cloche_error *)0)->message),
        /* What a long path may not take from the cause that follows it. */
        CAUSE_ROOM = 200,
};

static void append(cloche_error *error, const char *text)
{
        size_t used = strlen(error->message);

        text_printable(bytes_of(text), error->message + used, MESSAGE_SIZE - used);
}

void error_set(cloche_error *error, int number, const char *format, ...)
{
        char text[MESSAGE_SIZE - CAUSE_ROOM];
        va_list arguments;

        if (!error)
                return;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);

        *error = (cloche_error){ .status = CLOCHE_STATUS_FAILED, .number = number };
        text_printable(bytes_of(text), error->message, sizeof text);
        if (number) {
                append(error, ": ");
                append(error, strerror_r(number, text, sizeof text));
        }
        errno = number;
}

void error_prefix(cloche_error *error, const char *format, ...)
{
        char text[MESSAGE_SIZE / 2];
        va_list arguments;

        if (!error)
                return;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);

        cloche_error cause = *error;
        text_printable(bytes_of(text), error->message, sizeof text);
        append(error, ": ");
        append(error, cause.message);
}

void error_advise(cloche_error *error, const char *format, ...)
{
        char text[MESSAGE_SIZE];
        va_list arguments;

        if (!error)
                return;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);

        append(error, "; ");
        append(error, text);
}
