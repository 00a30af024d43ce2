/* Linked into a copy of the command: fails allocation number FAIL_ALLOCATION, counted over all of its
 * processes, and keeps the count in the file `counter`, which is negative if it came to that. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long *left;

__attribute__((constructor)) static void arm(void)
{
        const char *number = getenv("FAIL_ALLOCATION");
        int counter = open("counter", O_RDWR | O_CREAT | O_TRUNC, 0644);

        if (!number || ftruncate(counter, sizeof *left) < 0)
                abort();
        left = mmap(NULL, sizeof *left, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
        *left = strtol(number, NULL, 10);
        close(counter);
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
