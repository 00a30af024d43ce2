/* A program whose time, memory and answer are known beforehand.
 *
 *     subject spin MILLISECONDS
 *     subject hold PROCESSES MEBIBYTES    each holds so much, and all do at once for 50 ms
 *     subject                             prints the sum of the numbers in its input
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double milliseconds_now(void)
{
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC, &now);
        return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void spin(double milliseconds)
{
        const double end = milliseconds_now() + milliseconds;

        while (milliseconds_now() < end)
                continue;
}

static void *fill(size_t size, int sharing)
{
        void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

        if (memory == MAP_FAILED)
                err(1, "cannot map memory");
        return memset(memory, 1, size);
}

static void hold(unsigned processes, size_t size)
{
        pthread_barrier_t *all = fill(sizeof *all, MAP_SHARED);
        pthread_barrierattr_t shared;

        pthread_barrierattr_init(&shared);
        pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        pthread_barrier_init(all, &shared, processes);
        for (unsigned i = 0; i < processes; i++) {
                const pid_t child = fork();

                if (child < 0)
                        err(1, "cannot fork");
                if (child)
                        continue;
                fill(size, MAP_PRIVATE);
                pthread_barrier_wait(all);
                usleep(50000);
                _exit(0);
        }
        while (wait(NULL) > 0)
                continue;
}

static void add_up(void)
{
        char line[32];
        long sum = 0;

        while (fgets(line, sizeof line, stdin))
                sum += strtol(line, NULL, 10);
        printf("%ld\n", sum);
}

int main(int count, char **arguments)
{
        if (count == 3 && !strcmp(arguments[1], "spin"))
                spin(strtod(arguments[2], NULL));
        else if (count == 4 && !strcmp(arguments[1], "hold"))
                hold((unsigned)strtoul(arguments[2], NULL, 10), strtoul(arguments[3], NULL, 10) << 20);
        else
                add_up();
        return 0;
}
