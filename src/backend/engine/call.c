/* Calling an engine's program, and turning what it prints into an error. */
#include "backend/engine/call.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"

enum {
        PATIENCE_SECONDS = 30,
        LONGEST_COMPLAINT = 600,
};

const char *const *engine_command(const struct engine *engine, struct arena *arena,
                                  const char *const *arguments)
{
        string_list words = { 0 };

        list_each (word, &engine->command)
                list_add(arena, &words, *word);
        do
                list_add(arena, &words, *arguments);
        while (*arguments++);
        return words.items;
}

int engine_memory_file(struct bytes content, int *file, cloche_error *error)
{
        scoped_fd int made = memfd_create("cloche", MFD_CLOEXEC);

        if (made < 0 || write_all(made, content.data, content.size) < 0 || lseek(made, 0, SEEK_SET) < 0)
                return fail_errno(error, "cannot make a file in memory");
        *file = take_fd(&made);
        return 0;
}

static int read_back(int file, struct buffer *text, cloche_error *error)
{
        if (lseek(file, 0, SEEK_SET) < 0)
                return fail_errno(error, "cannot read the engine's answer");
        return read_stream(file, "the engine's answer", 16 * MIB, text, error);
}

/* Picks the line that names the cause. Warnings come before it, and only log lines and a pointer to --help
 * after it. */
static struct bytes last_complaint(char *text)
{
        struct bytes last = bytes_of("it gave no reason");

        for (const char *line; (line = strsep(&text, "\n"));) {
                struct bytes trimmed = bytes_trim(bytes_of(line));

                if (trimmed.size && !strstr(line, " --help'") && !after(line, "time="))
                        last = trimmed;
        }
        return last;
}

int engine_fail(const struct engine *engine, int status, int complaints, cloche_error *error)
{
        const char *name = path_name(engine->command.items[0]);
        scoped_buffer struct buffer text = { 0 };

        if (engine_was_killed(status))
                return fail_as(error, CLOCHE_ERROR_SYSTEM,
                               "%s failed: it or its sandbox was killed by signal %d", name, status - 128);
        TRY(read_back(complaints, &text, error));
        struct bytes cause = last_complaint(text.data);
        cause.size -= cause.data[cause.size - 1] == '.';
        return fail_as(error, CLOCHE_ERROR_SYSTEM, "%s failed: %.*s", name,
                       cause.size > LONGEST_COMPLAINT ? LONGEST_COMPLAINT : (int)cause.size, cause.data);
}

int engine_call(const struct engine *engine, const char *const *arguments, int input, struct buffer *output,
                cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_fd int answer = -1, complaints = -1;
        struct pollfd client = { .events = POLLIN };

        TRY(engine_memory_file(bytes_of(""), &answer, error));
        TRY(engine_memory_file(bytes_of(""), &complaints, error));
        struct process_start start = { .path = engine->command.items[0],
                                       .arguments = engine_command(engine, &arena, arguments),
                                       .environment = engine->environment.items,
                                       .fds = (int[]){ input, answer, complaints },
                                       .fd_count = 3 };
        TRY(arena_check(&arena, 0, error));
        TRY(process_spawn(&start, &client.fd, error));

        uint64_t deadline = clock_now() + PATIENCE_SECONDS * SECOND;
        bool stalled =
                client.fd >= 0 && TEMP_FAILURE_RETRY(poll(&client, 1, milliseconds_until(deadline))) <= 0;
        if (stalled)
                process_signal(client.fd, SIGKILL);
        int status = process_reap(&client.fd);
        if (stalled)
                return fail_as(error, CLOCHE_ERROR_SYSTEM,
                               "%s did not answer within %d s; see that its engine works",
                               path_name(start.path), PATIENCE_SECONDS);
        TRY(read_back(answer, output, error));
        /* If the host reaps every child, the status is lost, and only the output tells of success. */
        return status > 0 || (status < 0 && !output->size) ? engine_fail(engine, status, complaints, error)
                                                           : 0;
}
