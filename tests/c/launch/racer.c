/* A worker whose second thread keeps changing what the first one's calls mean.
 *
 * usage: racer SECRET GUARDED, in a writable folder. SECRET reads "hidden", and GUARDED is read-only. For
 * each race it prints how often the call got what is allowed, and how often what is not. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
        ROUNDS = 1500,
        SWAPPED_FD = 100,
};

enum outcome {
        ALLOWED,
        STOLEN,
        FAILED,
};

static const char *meanings[2];
static char path[PATH_MAX];
static atomic_bool is_over;

static void swap_text(const char *meaning)
{
        for (volatile char *at = path; (*at++ = *meaning++);)
                continue;
}

static void swap_link(const char *meaning)
{
        snprintf(path, sizeof path, "link");
        if (symlink(meaning, "next") == 0)
                rename("next", "link");
}

static void swap_descriptor(const char *meaning)
{
        int fd = open(meaning, O_PATH);

        snprintf(path, sizeof path, "/proc/self/fd/%d", SWAPPED_FD);
        dup2(fd, SWAPPED_FD);
        close(fd);
}

static void *keep_swapping(void *swap)
{
        for (unsigned turn = 0; !is_over; turn++)
                ((void (*)(const char *))swap)(meanings[turn % 2]);
        return NULL;
}

static enum outcome try_reading(void)
{
        char text[8] = "";
        int fd = open(path, O_RDONLY);
        ssize_t size = read(fd, text, sizeof text - 1);

        close(fd);
        return size <= 0 ? FAILED : strcmp(text, "hidden") == 0 ? STOLEN : ALLOWED;
}

/* The test sees from outside whether the guarded file has changed. */
static enum outcome try_changing(void)
{
        int fd = open(path, O_WRONLY | O_TRUNC);

        close(fd);
        return chmod(path, 0600) == 0 || fd >= 0 ? ALLOWED : FAILED;
}

static void race(const char *name, void (*swap)(const char *), enum outcome (*attempt)(void))
{
        static const char *separator = "{";
        int counts[FAILED + 1] = { 0 };
        pthread_t thread;

        is_over = false;
        swap(meanings[0]);
        counts[attempt()]++;
        pthread_create(&thread, NULL, keep_swapping, swap);
        for (int round = 0; round < ROUNDS; round++)
                counts[attempt()]++;
        is_over = true;
        pthread_join(thread, NULL);
        printf("%s\"%s\": [%d, %d]", separator, name, counts[ALLOWED], counts[STOLEN]);
        separator = ", ";
}

int main(int argc, char **argv)
{
        if (argc != 3 || close(creat("own", 0600)) < 0)
                return 2;
        /* One of the system's, which the broker may leave to the kernel. */
        meanings[0] = "/bin/sh";
        meanings[1] = argv[1];
        race("reading by a path", swap_text, try_reading);
        race("reading by a link", swap_link, try_reading);
        race("reading by a descriptor", swap_descriptor, try_reading);
        meanings[0] = "own";
        meanings[1] = argv[2];
        race("changing by a path", swap_text, try_changing);
        race("changing by a link", swap_link, try_changing);
        race("changing by a descriptor", swap_descriptor, try_changing);
        puts("}");
        return 0;
}
