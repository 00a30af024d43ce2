/* Errors as values: a function returns 0, or -1 with its message set. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "cloche.h"

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* Appends the text of `number` unless it is 0. Control characters and broken UTF-8 are escaped, so that a
 * user's path stays text on a terminal. Leaves errno as `number`.
 *
 * The kind follows from `number`: with none, or one that a wrong path gives, the input is refused. */
void error_set(cloche_error *error, int number, const char *format, ...) PRINTF(3);

/* Corrects the kind, and with it the status where the kind has one of its own. */
void error_classify(cloche_error *error, cloche_error_kind kind);

/* Puts "context: " before the message. */
void error_prefix(cloche_error *error, const char *format, ...) PRINTF(2);

/* Puts "; remedy" behind the message. */
void error_advise(cloche_error *error, const char *format, ...) PRINTF(2);

#define fail(error, ...) (error_set(error, 0, __VA_ARGS__), -1)
#define fail_as(error, kind, ...) (error_set(error, 0, __VA_ARGS__), error_classify(error, kind), -1)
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

/* The same for work that is already under way. It is too late for a refusal, so the kind becomes a failure of
 * the system. */
static inline int fail_underway(cloche_error *error, const cloche_error *kept)
{
        fail_with(error, kept);
        if (kept->kind == CLOCHE_ERROR_REFUSED)
                error_classify(error, CLOCHE_ERROR_SYSTEM);
        return -1;
}

/* Whether an errno reports a lack of resources, which may pass. */
static inline bool is_shortage(int number)
{
        return number == ENOMEM || number == EAGAIN || number == EMFILE || number == ENFILE;
}

#define TRY(call)                  \
        do {                       \
                if ((call) < 0)    \
                        return -1; \
        } while (0)
