#include "cli/pager.h"

#include <signal.h>

#include "base/file.h"

/* As git does: less keeps colours, and ends by itself if all fits the screen. */
#define DEFAULT_PAGER "if command -v less >/dev/null; then exec less; else exec cat; fi"

static void start(struct pager *pager)
{
        const char *command = getenv("PAGER") ?: DEFAULT_PAGER;

        pager->is_wanted = false;
        setenv("LESS", "FRX", false);
        /* NOLINTNEXTLINE(cert-env33-c): PAGER is a shell command by convention. */
        if (*command && (pager->pipe = popen(command, "we")))
                /* Ctrl-C is then the pager's to handle, which must not lose the terminal to the shell. */
                signal(SIGINT, SIG_IGN);
}

int pager_sink(void *context, const void *data, size_t size)
{
        struct pager *pager = context;

        if (pager->is_wanted)
                start(pager);
        return write_all(pager->pipe ? fileno(pager->pipe) : STDOUT_FILENO, data, size);
}

void pager_close(struct pager *pager)
{
        if (pager->pipe)
                pclose(take(pager->pipe));
}
