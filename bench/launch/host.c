/* Prints the median seconds of /bin/true through the library.
 *
 * usage: launch-host cold|pool|sandbox HEAP_MIB THREADS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cloche.h"

enum {
        LAUNCHES = 500,
};

struct launcher {
        cloche_spec *spec;
        cloche_pool *pool;
        cloche_sandbox *sandbox;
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

static int start(const struct launcher *launcher, cloche_worker **worker, cloche_error *error)
{
        if (launcher->sandbox)
                return cloche_sandbox_exec(launcher->sandbox, launcher->spec, worker, error);
        if (launcher->pool)
                return cloche_pool_spawn(launcher->pool, launcher->spec, NULL, worker, error);
        return cloche_spawn(launcher->spec, NULL, worker, error);
}

static int time_launches(const char *way, uint64_t *times, cloche_error *error)
{
        struct launcher launcher = { cloche_spec_new(), strcmp(way, "pool") == 0 ? cloche_pool_new() : NULL,
                                     NULL };
        int result = strcmp(way, "sandbox") == 0
                             ? cloche_sandbox_start(launcher.spec, NULL, &launcher.sandbox, error)
                             : 0;

        if (result == 0)
                result = cloche_spec_command(launcher.spec, (const char *[]){ "/bin/true", NULL }, error);
        for (int i = 0; i < LAUNCHES && result == 0; i++) {
                cloche_worker *worker = NULL;
                uint64_t begun = clock_now();

                result = start(&launcher, &worker, error) < 0 ? -1 : cloche_wait(worker, error);
                cloche_worker_free(worker);
                times[i] = clock_now() - begun;
        }
        cloche_sandbox_free(launcher.sandbox);
        cloche_pool_free(launcher.pool);
        cloche_spec_free(launcher.spec);
        return result;
}

int main(int count, char **arguments)
{
        uint64_t times[LAUNCHES];
        cloche_error error;
        pthread_t thread;

        if (count != 4)
                return 2;
        size_t size = (strtoul(arguments[2], NULL, 10) << 20) + 1;
        char *heap = malloc(size);
        if (!heap)
                return 1;
        explicit_bzero(heap, size);
        for (long threads = strtol(arguments[3], NULL, 10); threads > 0; threads--)
                pthread_create(&thread, NULL, idle, NULL);

        int result = time_launches(arguments[1], times, &error);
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
