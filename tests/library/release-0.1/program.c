/* A user's program from the time of the header beside it, which is that of release 0.1.0 and never changes.
 */
#include <stdio.h>
#include <string.h>

#include "cloche.h"

static int print(void *context, const void *data, size_t size)
{
        return fwrite(data, 1, size, context) == size ? 0 : -1;
}

static void refuse(cloche_spec *spec)
{
        struct {
                cloche_error error;
                char neighbour[8];
        } memory = { .neighbour = "intact" };

        cloche_spec_load(spec, "/absent", &memory.error);
        printf("%d %d %s, %s\n", memory.error.status, memory.error.number, memory.error.message,
               memory.neighbour);
}

static int launch(cloche_spec *spec, const cloche_secrets *secrets)
{
        const char *const command[] = { "sh", "-c", "echo $TOKEN; echo err >&2; exit 3", NULL };
        cloche_worker *worker;
        cloche_error error;

        if (cloche_spec_set(spec, "secret", "TOKEN", &error) < 0 ||
            cloche_spec_command(spec, command, &error) < 0 ||
            cloche_spawn(spec, secrets, &worker, &error) < 0 || cloche_wait(worker, &error) < 0)
                return -1;

        const cloche_result *result = cloche_worker_result(worker);
        printf("%d %d %s%s", result->reason == CLOCHE_EXITED, result->exit_code, result->out.text,
               result->err.text);
        cloche_worker_free(worker);
        return 0;
}

static int redact(const cloche_secrets *secrets, const char *text)
{
        cloche_redactor *redactor;
        cloche_error error;

        if (cloche_redactor_new(secrets, CLOCHE_NO_LIMIT, print, stdout, &redactor, &error) < 0 ||
            cloche_redactor_write(redactor, text, strlen(text), &error) < 0 ||
            cloche_redactor_finish(redactor, &error) < 0)
                return -1;

        cloche_counts counts = cloche_redactor_counts(redactor);
        printf(" %d %d\n", (int)counts.total_bytes, (int)counts.redactions);
        cloche_redactor_free(redactor);
        return 0;
}

int main(void)
{
        static const char value[] = "correct-horse";
        cloche_spec *spec = cloche_spec_new();
        cloche_secrets *secrets = cloche_secrets_new();
        cloche_error error;

        refuse(spec);
        return cloche_secrets_bind(secrets, "TOKEN", value, strlen(value), &error) < 0 ||
               launch(spec, secrets) < 0 || redact(secrets, value) < 0;
}
