/* `cloche run` and `cloche session` made of cloche.h alone, so that the command's tests can try the library.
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

static int run(void)
{
        cloche_worker *worker;

        check(cloche_spec_connect(spec, CLOCHE_STDIN, 0, &error));
        check(cloche_spec_connect(spec, CLOCHE_STDOUT, 1, &error));
        check(cloche_spawn(spec, secrets, &worker, &error));
        handle_signals(worker);

        int result = cloche_wait(worker, &error), status = cloche_worker_result(worker)->status;
        handle_signals(NULL);
        cloche_worker_free(worker);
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

        int status = strcmp(words[1], "session") ? run() : converse();
        cloche_secrets_free(secrets);
        cloche_spec_free(spec);
        return status;
}
