/* Prints the median seconds of a launch through the library, from a host with this much heap and this many
 * threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cloche.h"

enum {
        LAUNCHES = 300,
};

static void *idle(void *argument)
{
        pause();
        return argument;
}

static int compare(const void *a, const void *b)
{
        return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int time_launches(uint64_t *times, cloche_error *error)
{
        cloche_spec *spec = cloche_spec_new();
        int result = cloche_spec_command(spec, (const char *[]){ "/bin/true", NULL }, error);

        for (int i = 0; i < LAUNCHES && result == 0; i++) {
                cloche_worker *worker = NULL;
                uint64_t start = clock_now();

                result = cloche_spawn(spec, NULL, &worker, error) < 0 ? -1 : cloche_wait(worker, error);
                cloche_worker_free(worker);
                times[i] = clock_now() - start;
        }
        cloche_spec_free(spec);
        return result;
}

int main(int count, char **arguments)
{
        uint64_t times[LAUNCHES];
        cloche_error error;
        pthread_t thread;

        if (count != 3)
                return 2;
        size_t size = (strtoul(arguments[1], NULL, 10) << 20) + 1;
        char *heap = malloc(size);
        if (!heap)
                return 1;
        explicit_bzero(heap, size);
        for (long threads = strtol(arguments[2], NULL, 10); threads > 0; threads--)
                pthread_create(&thread, NULL, idle, NULL);

        int result = time_launches(times, &error);
        free(heap);
        if (result < 0) {
                fprintf(stderr, "%s\n", error.message);
                return 1;
        }
        qsort(times, LAUNCHES, sizeof *times, compare);
        uint64_t median = times[LAUNCHES / 2];
        printf("%.9f\n", (double)median / (double)SECOND);
        return 0;
}
