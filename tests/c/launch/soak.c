/* soak LAUNCHES [OPTION VALUE]: launches from 16 threads, and prints this process's descriptors and resident
 * KiB after each tenth. Each sandbox gets the option. */
#include <cloche.h>
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
        THREADS = 16,
        ROUNDS = 10,
};

struct soak {
        cloche_secrets *secrets;
        cloche_pool *pool;
        cloche_sandbox *sandbox;
        char **option;
        atomic_long left, failures;
};

static int describe_sandbox(const struct soak *soak, cloche_spec *spec, cloche_error *error)
{
        if (cloche_spec_set(spec, "secret", "TOKEN", error) < 0)
                return -1;
        return *soak->option ? cloche_spec_set(spec, soak->option[0], soak->option[1], error) : 0;
}

/* Some are cold, some from a pool and some in a lasting sandbox. */
static int start(const struct soak *soak, cloche_spec *spec, long number, cloche_worker **worker,
                 cloche_error *error)
{
        if (number % 5 == 0)
                return cloche_sandbox_exec(soak->sandbox, spec, worker, error);
        if (describe_sandbox(soak, spec, error) < 0 ||
            cloche_spec_set(spec, "profile", number % 7 || *soak->option ? "governed" : "trusted", error) < 0)
                return -1;
        return number % 2 ? cloche_spawn(spec, soak->secrets, worker, error)
                          : cloche_pool_spawn(soak->pool, spec, soak->secrets, worker, error);
}

/* Some are trusted, some recorded, some cancelled and some freed while they run. */
static int launch_one(const struct soak *soak, long number, cloche_error *error)
{
        cloche_spec *spec = cloche_spec_new();
        cloche_worker *worker = NULL;
        int result = -1;

        if (number % 3 == 0)
                cloche_spec_keep_record(spec);
        if (cloche_spec_command(spec, (const char *[]){ "printenv", "TOKEN", NULL }, error) == 0 &&
            start(soak, spec, number, &worker, error) == 0) {
                if (number % 11 == 0)
                        cloche_cancel(worker);
                result = number % 13 ? cloche_wait(worker, error) : 0;
        }
        if (result == 0 && number % 11 && number % 13 &&
            strcmp(cloche_worker_result(worker)->out.text, "[REDACTED]\n") != 0)
                result = -1;
        cloche_worker_free(worker);
        cloche_spec_free(spec);
        return result;
}

static void *launch_share(void *argument)
{
        struct soak *soak = argument;

        for (long number; (number = soak->left--) > 0;) {
                cloche_error error = { .message = "wrong output" };

                if (launch_one(soak, number, &error) < 0 && soak->failures++ == 0)
                        fprintf(stderr, "%s\n", error.message);
        }
        return NULL;
}

static void print_usage(void)
{
        DIR *descriptors = opendir("/proc/self/fd");
        FILE *memory = fopen("/proc/self/statm", "re");
        char line[128];
        int count = 0;

        if (!descriptors || !memory || !fgets(line, sizeof line, memory))
                abort();
        while (readdir(descriptors))
                count++;
        printf("%d %ld\n", count, strtol(strchr(line, ' '), NULL, 10) * getpagesize() / 1024);
        closedir(descriptors);
        fclose(memory);
}

int main(int count, char **arguments)
{
        struct soak soak = { .secrets = cloche_secrets_new(), .option = arguments + 2 };
        cloche_spec *spec = cloche_spec_new();
        pthread_t threads[THREADS];

        if (count < 2 || cloche_secrets_bind(soak.secrets, "TOKEN", "open-sesame-42", 14, NULL) < 0 ||
            describe_sandbox(&soak, spec, NULL) < 0 ||
            cloche_sandbox_start(spec, soak.secrets, &soak.sandbox, NULL) < 0)
                return 2;
        cloche_spec_free(spec);
        for (int round = 0; round < ROUNDS; round++) {
                soak.left = strtol(arguments[1], NULL, 10) / ROUNDS;
                soak.pool = cloche_pool_new();
                for (int i = 0; i < THREADS; i++)
                        pthread_create(&threads[i], NULL, launch_share, &soak);
                for (int i = 0; i < THREADS; i++)
                        pthread_join(threads[i], NULL);
                cloche_pool_free(soak.pool);
                print_usage();
        }
        cloche_sandbox_free(soak.sandbox);
        cloche_secrets_free(soak.secrets);
        return soak.failures != 0;
}
