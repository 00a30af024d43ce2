/* Linked into every program of the sanitizer build, so that no report is lost.
 *
 * Helpers start with an empty environment, and the supervisor gives up its descriptors and the host's files.
 * So the options are compiled in, and reports are copied to a shared mapping of `sanitizer.log`, if that file
 * lies beside the program. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC visibility push(default)
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
int __lsan_is_turned_off(void);
void __sanitizer_on_print(const char *text);
#pragma GCC visibility pop

static struct {
        atomic_ullong used;
        char text[1024 * 1024 - sizeof(atomic_ullong)];
} * reports;

static pid_t first_process;

__attribute__((constructor)) static void map_log(void)
{
        char program[PATH_MAX] = "", path[PATH_MAX + 16];

        first_process = getpid();
        if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
                return;
        *strrchr(program, '/') = '\0';
        snprintf(path, sizeof path, "%s/sanitizer.log", program);
        int fd = open(path, O_RDWR | O_CLOEXEC);
        if (fd < 0)
                return;
        void *mapping = mmap(NULL, sizeof *reports, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (mapping != MAP_FAILED)
                reports = mapping;
        close(fd);
}

void __sanitizer_on_print(const char *text)
{
        for (; reports && *text; text++) {
                unsigned long long position = atomic_fetch_add(&reports->used, 1);

                if (position < sizeof reports->text)
                        reports->text[position] = *text;
        }
}

/* Tests give Cloche an LD_PRELOAD of their own, and expect a failed allocation to be survived.
 * A thread that is cancelled leaves the red zones of its frames behind. As it ends, ASan's own call that
 * removes the signal stack would be reported for writing to them. */
const char *__asan_default_options(void)
{
        return "verify_asan_link_order=0:allocator_may_return_null=1:use_sigaltstack=0";
}

const char *__ubsan_default_options(void)
{
        return "print_stacktrace=1";
}

/* The leak checker traces its own process, which a supervisor cannot allow. */
int __lsan_is_turned_off(void)
{
        return getpid() != first_process || strstr(program_invocation_short_name, "supervisor");
}
