/* The caller's hold on cloche-relay. */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/process.h"
#include "network/briefing.h"
#include "network/protocol.h"

/* The supervisor brings this forward when the worker starts. The deadline is for a supervisor that is blocked
 * before that, because it has more doors than the channel holds. */
#define LATEST_START (50 * MILLISECOND)

struct network_helper {
        int events; /* an epoll of `timer` and `doors` at first, and of `channel` once the process runs */
        int timer;
        int doors; /* an epoll that is readable while a door has something to take */
        int channel;
        int their_channel, their_handover; /* until the process runs */
        int pidfd;
        int last_words; /* its standard error, on which the loader names a library that is missing */
        struct tally *tally;
        char path[PATH_MAX];
        atomic_bool finishing, finished, abandoned;
        bool started;
};

static int watch(const struct network_helper *helper, int operation, int fd)
{
        return fd < 0 ? -1
                      : epoll_ctl(helper->events, operation, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static int await_need(struct network_helper *helper, cloche_error *error)
{
        if ((helper->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
            watch(helper, EPOLL_CTL_ADD, helper->doors = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
            watch(helper, EPOLL_CTL_ADD, helper->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
            set_start_timer(helper->timer, LATEST_START) < 0)
                return fail_errno(error, "cannot watch the worker's connections");
        return 0;
}

int network_start(const struct network *network, const cloche_secrets *secrets,
                  struct network_helper **helper, int *handover, cloche_error *error)
{
        scoped(network_free_pointer) struct network_helper *new = NULL;
        scoped_fd int for_supervisor = -1;

        TRY(network_check_secrets(network, secrets, error));
        if (!(new = malloc(sizeof *new)))
                return fail_memory(error);
        *new = (struct network_helper){ -1, -1, -1, -1, -1, -1, -1, .last_words = -1 };
        TRY(helper_locate("cloche-relay", new->path, error));
        TRY(await_need(new, error));
        TRY(channel_open(&new->channel, &new->their_channel, error));
        TRY(channel_open(&for_supervisor, &new->their_handover, error));
        TRY(brief_helper(new->channel, new->doors, network, secrets, error));
        TRY(channel_write(new->their_handover, HELPER_WATCH, describe_descriptor, &new->doors, error));
        TRY(channel_write(new->their_handover, HELPER_TIMER, describe_descriptor, &new->timer, error));
        *handover = take_fd(&for_supervisor);
        *helper = take(new);
        return 0;
}

static int share_tally(struct network_helper *helper, int *fd, cloche_error *error)
{
        void *memory = MAP_FAILED;

        *fd = memfd_create("cloche-tally", MFD_CLOEXEC);
        if (*fd >= 0 && ftruncate(*fd, sizeof *helper->tally) == 0)
                memory = mmap(NULL, sizeof *helper->tally, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
        if (memory == MAP_FAILED)
                return fail_errno(error, "cannot share memory with the network helper");
        helper->tally = memory;
        return 0;
}

int network_wake(struct network_helper *helper, cloche_error *error)
{
        if (helper->started)
                return 0;
        scoped_fd int channel = take_fd(&helper->their_channel), handover = take_fd(&helper->their_handover);
        scoped_fd int tally = -1;

        helper->started = true;
        if (watch(helper, EPOLL_CTL_DEL, helper->timer) < 0 ||
            watch(helper, EPOLL_CTL_DEL, helper->doors) < 0 ||
            watch(helper, EPOLL_CTL_ADD, helper->channel) < 0)
                return fail_errno(error, "cannot watch the network helper");
        close_fd(&helper->timer);
        TRY(share_tally(helper, &tally, error));
        helper->last_words = memfd_create("cloche-relay", MFD_CLOEXEC);

        const int fds[HELPER_FD_COUNT] = {
                [STDIN_FILENO] = -1,
                [STDOUT_FILENO] = -1,
                [STDERR_FILENO] = helper->last_words,
                [HELPER_CALLER_FD] = channel,
                [HELPER_SANDBOX_FD] = handover,
                [HELPER_TALLY_FD] = tally,
        };
        return process_spawn(
                &(struct process_start){ .path = helper->path, .fds = fds, .fd_count = HELPER_FD_COUNT },
                &helper->pidfd, error);
}

int network_fd(const struct network_helper *helper)
{
        return helper->events;
}

static bool is_readable(int fd)
{
        return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) != 0;
}

static int fail_as_ended(const struct network_helper *helper, cloche_error *error)
{
        char words[256];

        if (helper->abandoned)
                return fail_as(error, CLOCHE_ERROR_CANCELLED,
                               "cancelled before all that the worker sent over the network had arrived");

        ssize_t size = pread(helper->last_words, words, sizeof words, 0);
        struct bytes cause = bytes_trim((struct bytes){ words, size > 0 ? (size_t)size : 0 });
        return fail_as(error, CLOCHE_ERROR_SYSTEM,
                       "the network helper cloche-relay has died, and the worker has lost its network%s%.*s",
                       cause.size ? ": " : "", (int)cause.size, cause.data);
}

int network_read(struct network_helper *helper, network_notice notice, void *context, cloche_error *error)
{
        char line[sizeof error->message];
        cloche_error cause;

        if (!helper->started && !helper->finished && (helper->finishing || is_readable(helper->events)))
                TRY(network_wake(helper, error));
        /* The request may have come before network_finish, or before there was a process to end. */
        if (helper->abandoned)
                network_abandon(helper);
        while (helper->started) {
                scoped_message struct message message = { 0 };

                if (channel_receive(helper->channel, CHANNEL_NO_WAIT, &message, &cause) < 0)
                        return cause.number == EAGAIN ? helper->finished : fail_as_ended(helper, error);
                text_printable(message.body, line, sizeof line);
                if (message.type == HELPER_FINISHED)
                        return *line ? fail_as(error, CLOCHE_ERROR_SYSTEM, "%s", line) : 1;
                if (notice)
                        notice(context, line);
        }
        return helper->finished;
}

void network_finish(struct network_helper *helper)
{
        if (atomic_exchange(&helper->finishing, true))
                return;
        /* The order matters: the helper says that it is busy before it takes anything from a door. */
        helper->finished = !is_readable(helper->doors) && !(helper->tally && helper->tally->busy);
        if (!helper->finished)
                channel_send(helper->channel, HELPER_FINISH, NULL, 0, CHANNEL_NO_WAIT);
}

void network_abandon(const struct network_helper *helper)
{
        ((struct network_helper *)helper)->abandoned = true;
        if (helper->finishing && !helper->finished)
                process_signal(helper->pidfd, SIGKILL);
}

void network_renew_notices(struct network_helper *helper)
{
        if (helper->tally)
                helper->tally->round++;
}

static json_t *describe_table(const struct tally_table *table)
{
        scoped_json json_t *rows = json_array();

        for (size_t i = 0; i < table->size && i < TALLY_ROWS; i++) {
                const struct tally_row *row = &table->rows[i];

                if (json_array_append_new(rows, json_pack("{s:s%, s:s%, s:I}", "kind", row->kind,
                                                          strnlen(row->kind, sizeof row->kind), "name",
                                                          row->name, strnlen(row->name, sizeof row->name),
                                                          "count", (json_int_t)row->count)) < 0)
                        return NULL;
        }
        return take(rows);
}

json_t *network_record(const struct network_helper *helper)
{
        struct tally *tally = helper->tally;
        scoped_json json_t *used = tally ? describe_table(&tally->used) : json_array();
        scoped_json json_t *refused = tally ? describe_table(&tally->refused) : json_array();

        return json_pack("{s:O, s:O, s:I}", "used", used, "refused", refused, "unlisted",
                         (json_int_t)(tally ? tally->used.unlisted + tally->refused.unlisted : 0));
}

void network_free(struct network_helper *helper)
{
        if (!helper)
                return;
        int *const fds[] = { &helper->events,    &helper->timer,         &helper->doors,
                             &helper->channel,   &helper->their_channel, &helper->their_handover,
                             &helper->last_words };

        process_signal(helper->pidfd, SIGKILL);
        process_reap(&helper->pidfd);
        for (size_t i = 0; i < COUNT(fds); i++)
                close_fd(fds[i]);
        if (helper->tally)
                munmap(helper->tally, sizeof *helper->tally);
        free(helper);
}
