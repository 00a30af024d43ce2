#include "broker/landlock/reserved.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "broker/landlock/places.h"

enum {
        BLOCK = 256,
        MARGIN = 128,
        SAMPLES = 8,
};

static bool is_free(int descriptors, int number)
{
        return faccessat(descriptors, numeral_of(number).text, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
}

/* The kernel would replace a descriptor that another thread has got meanwhile. It gives out the lowest free
 * numbers, so the broker keeps well ahead of those. */
static bool is_crowded(int descriptors, int block)
{
        for (int i = 0; i < SAMPLES; i++)
                if (!is_free(descriptors, block + RESERVED_BITS - MARGIN + i))
                        return true;
        return false;
}

static int find_number(int descriptors)
{
        for (int block = 0;; block += BLOCK) {
                if (is_crowded(descriptors, block))
                        continue;
                for (int offset = RESERVED_BITS; offset < BLOCK; offset++)
                        if (is_free(descriptors, block + offset))
                                return block + offset;
        }
}

int answer_at_reserved_number(const struct call *call, int fd, bool close_on_exec)
{
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        char path[32];

        snprintf(path, sizeof path, "/proc/%d/fd", call->thread);
        scoped_fd int descriptors = open(path, O_PATH | O_CLOEXEC);
        TRY(descriptors);
        pthread_mutex_lock(&lock);
        int number = call_replace_descriptor(call, find_number(descriptors), fd, close_on_exec);
        pthread_mutex_unlock(&lock);
        if (number < 0)
                return call_inject(call, fd, close_on_exec, true);
        call_answer(call, number);
        return number;
}
