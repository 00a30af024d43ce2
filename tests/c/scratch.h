/* For cmocka tests that work on files: each runs as an ordinary user in an empty working directory. */
#pragma once

#include <fcntl.h>
#include <grp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/tree.h"

#undef fail
#include <cmocka.h>

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

#define assert_contains(text, part) \
        if (!strstr(text, part))    \
        fail_msg("\"%s\" lacks \"%s\"", text, part)

/* A literal that may hold NUL. */
#define LITERAL(text) ((struct bytes){ text, sizeof(text) - 1 })

static inline int enter_scratch(void **path)
{
        const uid_t nobody = 65534;

        if (getuid() == 0 && (setgroups(0, NULL) < 0 || setgid(nobody) < 0 || setuid(nobody) < 0))
                return -1;
        /* The change of user took /proc/self away. */
        prctl(PR_SET_DUMPABLE, 1);
        *path = strdup("/tmp/test-XXXXXX");
        return *path && mkdtemp(*path) ? chdir(*path) : -1;
}

static inline int leave_scratch(void **path)
{
        scoped_free char *scratch = *path;

        return chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, scratch);
}

static inline void put_bytes(const char *path, struct bytes content)
{
        scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

        assert_return_code(write_all(fd, content.data, content.size), errno);
}

static inline void put_file(const char *path, const char *content)
{
        put_bytes(path, bytes_of(content));
}

static inline void put_directory(const char *path)
{
        assert_return_code(mkdir(path, 0755), errno);
}

/* Nests `depth` directories called `name`, and gives the innermost. */
static inline int put_chain(const char *name, int depth)
{
        int fd = open(".", O_PATH | O_CLOEXEC);

        while (depth--) {
                scoped_fd int parent = fd;

                assert_return_code(mkdirat(parent, name, 0755), errno);
                fd = openat(parent, name, O_PATH | O_CLOEXEC);
        }
        return fd;
}
