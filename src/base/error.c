#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"

enum {
        MESSAGE_SIZE = sizeof(((cloche_error *)0)->message),
        /* Room that a long path must leave for the cause that follows it. */
        CAUSE_ROOM = 200,
};

static void append(cloche_error *error, const char *text)
{
        size_t used = strlen(error->message);

        text_printable(bytes_of(text), error->message + used, MESSAGE_SIZE - used);
}

static cloche_error_kind kind_of(int number)
{
        /* What the kernel answers to a path, a descriptor or a value that the caller got wrong. */
        static const int refusals[] = { 0,     ENOENT, ENOTDIR, EISDIR,    ELOOP, ENAMETOOLONG, EACCES,
                                        EROFS, EEXIST, ENXIO,   ENOTEMPTY, EBADF, EFBIG,        E2BIG };

        for (size_t i = 0; i < COUNT(refusals); i++)
                if (number == refusals[i])
                        return CLOCHE_ERROR_REFUSED;
        if (number == ENOSYS || number == EOPNOTSUPP)
                return CLOCHE_ERROR_UNSUPPORTED;
        return number == ECANCELED ? CLOCHE_ERROR_CANCELLED : CLOCHE_ERROR_SYSTEM;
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

        *error = (cloche_error){ .status = CLOCHE_STATUS_FAILED, .number = number, .kind = kind_of(number) };
        text_printable(bytes_of(text), error->message, sizeof text);
        if (number) {
                append(error, ": ");
                append(error, strerror_r(number, text, sizeof text));
        }
        errno = number;
}

void error_classify(cloche_error *error, cloche_error_kind kind)
{
        if (!error)
                return;
        error->kind = kind;
        if (kind == CLOCHE_ERROR_NOT_FOUND)
                error->status = CLOCHE_STATUS_NOT_FOUND;
        else if (kind == CLOCHE_ERROR_NOT_EXECUTABLE)
                error->status = CLOCHE_STATUS_NOT_EXECUTABLE;
        else if (kind == CLOCHE_ERROR_TIMEOUT)
                error->status = CLOCHE_STATUS_TIMEOUT;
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
