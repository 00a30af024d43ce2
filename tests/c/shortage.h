/* Running out of things. A test that includes this links with `shortage_arguments`. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

/* This many allocations succeed and the next one fails; it is negative from then on. */
static atomic_long allocations_left = -1;

#define FALLIBLE(function, parameters, arguments)           \
        void *__real_##function parameters;                 \
        void *__wrap_##function parameters;                 \
        void *__wrap_##function parameters                  \
        {                                                   \
                if (allocations_left-- != 0)                \
                        return __real_##function arguments; \
                errno = ENOMEM;                             \
                return NULL;                                \
        }

/* NOLINTBEGIN(misc-definitions-in-headers): each test is a program of one file */
FALLIBLE(malloc, (size_t size), (size))
FALLIBLE(calloc, (size_t count, size_t size), (count, size))
FALLIBLE(strndup, (const char *text, size_t size), (text, size))
FALLIBLE(realpath, (const char *path, char *resolved), (path, resolved))
FALLIBLE(tsearch, (const void *key, void **root, comparison_fn_t compare), (key, root, compare))
/* NOLINTEND(misc-definitions-in-headers) */

/* Lets the process open only `count` more descriptors, and gives the limit to restore. */
static inline struct rlimit allow_descriptors(int count)
{
        struct rlimit before;
        int first_free = open("/", O_PATH | O_CLOEXEC);

        close(first_free);
        getrlimit(RLIMIT_NOFILE, &before);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)first_free + (rlim_t)count, before.rlim_max });
        return before;
}
