/* Times requests through the C API beside the same over bare pipes, and beside parsing the answer alone.
 *
 *      round-trip FILE COUNT   prints the three medians, in seconds; FILE has the members of the answer
 *      round-trip FILE         is the worker */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"

#define PAYLOAD                                                                      \
        "\"method\":\"predict\",\"sample\":\"a quick brown fox jumps over the lazy " \
        "dog\",\"weights\":[3,14,15]}"

enum {
        ROUNDS = 15,
};

static cloche_error error;
static struct buffer members, received;
static cloche_session *session;
static int bare_requests[2], bare_answers[2];

static void must(int result)
{
        if (result < 0)
                errx(1, "%s", error.message);
}

static int serve(void)
{
        static const char hello[] = "\"ok\":true,\"protocol\":1}\n";
        char request[256];

        for (ssize_t size; (size = read(3, request, sizeof request)) > 0;) {
                bool greets = memmem(request, (size_t)size, "hello", strlen("hello"));
                struct iovec parts[] = { { request, strcspn(request, ",") + 1 },
                                         { greets ? (char *)hello : members.data,
                                           greets ? strlen(hello) : members.size } };

                if (writev(4, parts, COUNT(parts)) < 0)
                        return 1;
        }
        return 0;
}

static void ask_session(void)
{
        const cloche_answer *answer;

        must(cloche_session_request(session, "{" PAYLOAD, &answer, &error));
}

static void ask_bare(void)
{
        static const char request[] = "{\"id\":\"1\"," PAYLOAD "\n";

        if (write(bare_requests[1], request, strlen(request)) < 0)
                err(1, "cannot ask");
        for (received.size = 0; !received.size || received.data[received.size - 1] != '\n';) {
                ssize_t size = read(bare_answers[0], buffer_reserve(&received, MIB), MIB);

                if (size <= 0)
                        err(1, "no answer");
                received.size += (size_t)size;
        }
}

static void parse_alone(void)
{
        scoped_json json_t *answer = json_loadb(received.data, received.size, JSON_REJECT_DUPLICATES, NULL);

        if (!answer)
                errx(1, "the answer is not JSON");
}

static void start_workers(const char *program, const char *file)
{
        const char *command[] = { program, file, NULL };
        cloche_secrets *secrets = cloche_secrets_new();
        cloche_spec *spec = cloche_spec_new();
        scoped_buffer struct buffer build = { 0 };
        int pidfd;

        for (int i = 0; i < 10; i++) {
                char name[] = { (char)('A' + i), '\0' }, value[33];

                must(i ? random_name(value, sizeof value, &error)
                       : sprintf(value, "known-secret-0123456789"));
                must(cloche_secrets_bind(secrets, name, value, strlen(value), &error));
                must(cloche_spec_set(spec, "secret", name, &error));
        }
        must(cloche_spec_set(spec, "workspace", ".", &error));
        /* The build folder, for the shared library. */
        buffer_format(&build, "%.*s/../..", (int)(strrchr(program, '/') - program), program);
        must(cloche_spec_set(spec, "read", build.data, &error));
        must(cloche_spec_command(spec, command, &error));
        must(cloche_session_open(spec, secrets, NULL, &session, &error));

        if (pipe2(bare_requests, O_CLOEXEC) < 0 || pipe2(bare_answers, O_CLOEXEC) < 0)
                err(1, "cannot make pipes");
        int fds[] = { -1, -1, STDERR_FILENO, bare_requests[0], bare_answers[1] };
        must(process_spawn(&(struct process_start){ program, command, NULL, fds, COUNT(fds) }, &pidfd,
                           &error));
}

static int compare_times(const void *a, const void *b)
{
        return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments)
{
        void (*const work[])(void) = { ask_session, ask_bare, parse_alone };
        double seconds[COUNT(work)][ROUNDS];
        uint64_t repeats;

        if (count < 2 || (count > 2 && !parse_count(arguments[2], &repeats)))
                errx(2, "usage: round-trip FILE [COUNT]");
        must(read_file(arguments[1], MIB, &members, &error));
        if (count == 2)
                return serve();

        start_workers(arguments[0], arguments[1]);
        for (size_t round = 0; round < ROUNDS; round++)
                for (size_t i = 0; i < COUNT(work); i++) {
                        uint64_t began = clock_now();

                        for (uint64_t left = repeats; left; left--)
                                work[i]();
                        seconds[i][round] = (double)(clock_now() - began) / (double)(repeats * SECOND);
                }
        for (size_t i = 0; i < COUNT(work); i++) {
                qsort(seconds[i], ROUNDS, sizeof(double), compare_times);
                printf("%.9f\n", seconds[i][ROUNDS / 2]);
        }
        must(cloche_session_close(session, &error));
        return 0;
}
