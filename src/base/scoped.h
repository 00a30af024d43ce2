/* Clean-up at the end of a scope, with explicit hand-over of ownership. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define scoped(release) __attribute__((cleanup(release)))
#define scoped_fd scoped(close_fd)
#define scoped_free scoped(free_pointer)
#define scoped_dir scoped(closedir_pointer)

/* Defines `function_pointer`, for use with scoped(). */
#define DEFINE_SCOPED(type, function)                       \
        static inline void function##_pointer(type *object) \
        {                                                   \
                if (*object)                                \
                        function(*object);                  \
        }

#define take(pointer)                                \
        ({                                           \
                __auto_type taken_value = (pointer); \
                (pointer) = NULL;                    \
                taken_value;                         \
        })

static inline int take_fd(int *fd)
{
        int taken = *fd;

        *fd = -1;
        return taken;
}

/* Keeps errno, so that a failure survives the clean-up behind it. */
static inline void close_fd(int *fd)
{
        int number = errno;

        if (*fd >= 0)
                close(take_fd(fd));
        errno = number;
}

static inline void free_pointer(void *pointer)
{
        free(*(void **)pointer);
}

DEFINE_SCOPED(DIR *, closedir)
