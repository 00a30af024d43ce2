/* Prints the seconds that a cheap system call takes. With an argument, it first installs a one-rule filter.
 */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
        ROUNDS = 20,
        CALLS = 30000,
};

static int install_filter(void)
{
        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
        int failed = !filter || seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(keyctl), 0) ||
                     seccomp_load(filter);

        seccomp_release(filter);
        return failed;
}

static double now(void)
{
        struct timespec time;

        clock_gettime(CLOCK_MONOTONIC, &time);
        return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
        double best = 1;

        (void)arguments;
        if (count > 1 && install_filter())
                return 1;
        for (int round = 0; round < ROUNDS; round++) {
                double start = now();

                for (int call = 0; call < CALLS; call++)
                        getppid();
                double each = (now() - start) / CALLS;
                best = each < best ? each : best;
        }
        printf("%g\n", best);
        return 0;
}
