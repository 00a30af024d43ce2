/* Errors as values: a function returns 0, or -1 with its message set. */
#pragma once

#include <errno.h>

#include "cloche.h"

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* Appends the text of `number` unless it is 0. Control characters and broken UTF-8 are escaped, so that a
 * user's path stays text on a terminal. Leaves errno as `number`. */
void error_set(cloche_error *error, int number, const char *format, ...) PRINTF(3);

/* Puts "context: " before the message. */
void error_prefix(cloche_error *error, const char *format, ...) PRINTF(2);

/* Puts "; remedy" behind the message. */
void error_advise(cloche_error *error, const char *format, ...) PRINTF(2);

#define fail(error, ...) (error_set(error, 0, __VA_ARGS__), -1)
#define fail_errno(error, ...) (error_set(error, errno, __VA_ARGS__), -1)
#define fail_memory(error) (error_set(error, ENOMEM, "cannot go on"), -1)
#define fail_within(error, ...) (error_prefix(error, __VA_ARGS__), -1)
#define fail_advising(error, ...) (error_advise(error, __VA_ARGS__), -1)

/* Passes on an error that was kept for later. */
static inline int fail_with(cloche_error *error, const cloche_error *kept)
{
        if (error)
                *error = *kept;
        return -1;
}

#define TRY(call)                  \
        do {                       \
                if ((call) < 0)    \
                        return -1; \
        } while (0)
