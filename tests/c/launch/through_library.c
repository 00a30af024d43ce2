/* `cloche run` and `cloche session` made of cloche.h alone, so that the command's tests can try the library.
 * `pool` in place of `run` takes the sandbox from a warm pool.
 */
#include <cloche.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cloche_spec *spec;
static cloche_secrets *secrets;
static cloche_worker *_Atomic running;
static cloche_error error;

static void check(int result)
{
        static const char *const kinds[] = {
                [CLOCHE_ERROR_REFUSED] = "refused",
                [CLOCHE_ERROR_NOT_FOUND] = "not found",
                [CLOCHE_ERROR_NOT_EXECUTABLE] = "not executable",
                [CLOCHE_ERROR_UNSUPPORTED] = "unsupported",
                [CLOCHE_ERROR_SYSTEM] = "system",
                [CLOCHE_ERROR_CANCELLED] = "cancelled",
                [CLOCHE_ERROR_TIMEOUT] = "timeout",
                [CLOCHE_ERROR_PROTOCOL] = "protocol",
                [CLOCHE_ERROR_WORKER] = "worker",
        };

        if (result >= 0)
                return;
        fprintf(stderr, "cloche: %s [%s]\n", error.message, kinds[error.kind]);
        exit(error.status);
}

static void apply(const char *option, char *value)
{
        if (!strcmp(option, "secret") || !strcmp(option, "secret-as-file")) {
                check(cloche_secrets_read(secrets, value, &error));
                value = strsep(&value, "=");
        }
        check(cloche_spec_set(spec, option, value, &error));
}

static const char *long_name(const char *word)
{
        static const char *const letters[][2] = {
                { "-e", "env" }, { "-C", "workspace" }, { "-v", "volume" }, { "-w", "workdir" }
        };

        for (size_t i = 0; i < sizeof letters / sizeof *letters; i++)
                if (!strcmp(word, letters[i][0]))
                        return letters[i][1];
        return word + strspn(word, "-");
}

static void read_arguments(char **words)
{
        while (*words && **words == '-') {
                char *value = *words++;

                if (!strcmp(value, "--"))
                        break;
                const char *option = long_name(strsep(&value, "="));
                /* Only a flag is accepted without a value. */
                if (!value && cloche_spec_set(spec, option, NULL, NULL) == 0)
                        continue;
                if (value || *words)
                        apply(option, value ? value : *words++);
        }
        if (*words)
                check(cloche_spec_command(spec, (const char *const *)words, &error));
}

static void pass_on(int number)
{
        if (number == SIGTERM)
                cloche_cancel(running);
        else
                cloche_signal(running, number);
}

/* With NULL, they are ignored. */
static void handle_signals(cloche_worker *worker)
{
        static const int passed_on[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };

        if (worker)
                running = worker;
        for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++)
                signal(passed_on[i], worker ? pass_on : SIG_IGN);
}

/* Launches with the same view until one has run in a copy of a template, whose /dev/shm lies on another. */
static cloche_pool *warm_pool(void)
{
        const char *is_copy = "[ $(grep -c ' /dev/shm ' /proc/self/mountinfo) = 2 ]";
        cloche_spec *probe = cloche_spec_copy(spec);
        cloche_pool *pool = cloche_pool_new();
        int status = 1;

        check(cloche_spec_command(probe, (const char *[]){ "/bin/sh", "-c", is_copy, NULL }, &error));
        for (int attempt = 0; status && attempt < 1000; attempt++) {
                cloche_worker *worker;

                check(cloche_pool_spawn(pool, probe, secrets, &worker, &error));
                check(cloche_wait(worker, &error));
                status = cloche_worker_result(worker)->status;
                cloche_worker_free(worker);
        }
        cloche_spec_free(probe);
        if (status)
                abort();
        return pool;
}

static int run(bool from_pool)
{
        cloche_pool *pool = from_pool ? warm_pool() : NULL;
        cloche_worker *worker;

        check(cloche_spec_connect(spec, CLOCHE_STDIN, 0, &error));
        check(cloche_spec_connect(spec, CLOCHE_STDOUT, 1, &error));
        check(pool ? cloche_pool_spawn(pool, spec, secrets, &worker, &error)
                   : cloche_spawn(spec, secrets, &worker, &error));
        handle_signals(worker);

        int result = cloche_wait(worker, &error), status = cloche_worker_result(worker)->status;
        handle_signals(NULL);
        cloche_worker_free(worker);
        cloche_pool_free(pool);
        check(result);
        return status;
}

static int converse(void)
{
        cloche_session *session;
        const cloche_answer *answer;
        char request[4096];

        check(cloche_session_open(spec, secrets, NULL, &session, &error));
        handle_signals(cloche_session_worker(session));
        while (fgets(request, sizeof request, stdin)) {
                check(cloche_session_request(session, request, &answer, &error));
                puts(answer->json);
                fflush(stdout);
        }
        check(cloche_session_close(session, &error));

        int status = cloche_worker_result(cloche_session_worker(session))->status;
        handle_signals(NULL);
        cloche_session_free(session);
        return status;
}

int main(int count, char **words)
{
        spec = cloche_spec_new();
        secrets = cloche_secrets_new();
        if (count < 2 || !spec || !secrets)
                return CLOCHE_STATUS_FAILED;
        read_arguments(words + 2);
        check(cloche_spec_connect(spec, CLOCHE_STDERR, 2, &error));

        int status = strcmp(words[1], "session") ? run(!strcmp(words[1], "pool")) : converse();
        cloche_secrets_free(secrets);
        cloche_spec_free(spec);
        return status;
}
