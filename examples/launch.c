/* Runs a worker in the default sandbox with one secret, and prints its redacted output.
 *
 *      cc launch.c $(pkg-config --cflags --libs cloche) && ./a.out */
#include <cloche.h>
#include <stdio.h>
#include <string.h>

static int run(cloche_spec *spec, cloche_secrets *secrets, cloche_worker **worker, cloche_error *error)
{
        const char *const command[] = { "sh", "-c", "echo \"the token is $TOKEN\"", NULL };
        const char *token = "correct-horse-battery";

        /* The spec only declares the secret; its value is in no plan or record. */
        if (cloche_spec_command(spec, command, error) < 0 ||
            cloche_spec_set(spec, "env", "TOKEN={secret}", error) < 0 ||
            cloche_spec_set(spec, "timeout", "30s", error) < 0 ||
            cloche_secrets_bind(secrets, "TOKEN", token, strlen(token), error) < 0 ||
            cloche_spawn(spec, secrets, worker, error) < 0 || cloche_wait(*worker, error) < 0)
                return -1;

        const cloche_result *result = cloche_worker_result(*worker);
        fwrite(result->out.text, 1, result->out.size, stdout);
        return result->status;
}

int main(void)
{
        cloche_spec *spec = cloche_spec_new();
        cloche_secrets *secrets = cloche_secrets_new();
        cloche_worker *worker = NULL;
        cloche_error error = { .status = CLOCHE_STATUS_FAILED, .message = "out of memory" };
        int status = spec && secrets ? run(spec, secrets, &worker, &error) : -1;

        if (status < 0)
                fprintf(stderr, "%s\n", error.message);
        cloche_worker_free(worker);
        cloche_secrets_free(secrets);
        cloche_spec_free(spec);
        return status < 0 ? error.status : status;
}
