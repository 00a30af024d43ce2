/* Linked into copies of Cloche's programs. All their processes count down the number in the file `counter`
 * beside them, and the allocation that finds 0 there fails. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/process.h"
#include "base/scoped.h"

static atomic_long *left;

__attribute__((constructor)) static void arm(void)
{
        char path[PATH_MAX];
        scoped_fd int counter = locate_beside("counter", path) ? open(path, O_RDWR | O_CLOEXEC) : -1;

        left = mmap(NULL, sizeof *left, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
        if (left == MAP_FAILED)
                abort();
}

#define FALLIBLE(function, parameters, arguments)           \
        void *__real_##function parameters;                 \
        void *__wrap_##function parameters;                 \
        void *__wrap_##function parameters                  \
        {                                                   \
                if (!left || (*left)-- != 0)                \
                        return __real_##function arguments; \
                errno = ENOMEM;                             \
                return NULL;                                \
        }

FALLIBLE(malloc, (size_t size), (size))
FALLIBLE(calloc, (size_t count, size_t size), (count, size))
FALLIBLE(realloc, (void *pointer, size_t size), (pointer, size))
