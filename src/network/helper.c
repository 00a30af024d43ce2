/* The caller's hold on a running cloche-relay. */
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/process.h"
#include "network/network.h"
#include "network/protocol.h"
#include "secret/secrets.h"

struct network_helper {
        int pidfd, notices;
        const struct tally *tally;
        atomic_bool finishing;
};

int network_check_secrets(const struct network *network, const cloche_secrets *secrets, cloche_error *error)
{
        list_each (name, &network->secrets) {
                const struct secret *secret = secrets_find(secrets, *name);

                if (!secret)
                        return fail(error, "a relay needs the secret %s; bind it with --secret %s", *name,
                                    *name);
                if (!fits_header(secret->value.data))
                        return fail(error,
                                    "the secret %s holds a line break or another control character, which a "
                                    "relay cannot put in a header; bind the bare value",
                                    *name);
        }
        return 0;
}

static void add_settings(struct buffer *settings, enum setting_tag tag, const string_list *texts)
{
        list_each (text, texts)
                buffer_format(settings, "%c%s%c", tag, *text, '\0');
}

static int send_settings(int fd, const struct network *network, const cloche_secrets *secrets,
                         cloche_error *error)
{
        static const char *const inherited[] = {
                "http_proxy", "HTTP_PROXY", "https_proxy",   "HTTPS_PROXY",  "all_proxy",      "ALL_PROXY",
                "no_proxy",   "NO_PROXY",   "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE",
        };
        scoped_buffer struct buffer settings = { 0 };

        add_settings(&settings, SETTING_HOST, &network->options.hosts);
        add_settings(&settings, SETTING_PORT, &network->options.ports);
        add_settings(&settings, SETTING_RELAY, &network->options.relays);
        list_each (relay, &network->relays)
                buffer_format(&settings, "%c%s%c", SETTING_SECRET,
                              secrets_find(secrets, relay->secret)->value.data, '\0');
        for (size_t i = 0; i < COUNT(inherited); i++) {
                const char *value = getenv(inherited[i]);

                if (value && *value)
                        buffer_format(&settings, "%c%s=%s%c", SETTING_VARIABLE, inherited[i], value, '\0');
        }
        TRY(buffer_check(&settings, error));
        /* The end is marked by shutdown, since a fork of the host may hold a copy of the descriptor. */
        if (write_all(fd, settings.data, settings.size) < 0 || shutdown(fd, SHUT_WR) < 0)
                return fail_errno(error, "cannot give the network helper its settings");
        return 0;
}

static int connect_pair(int type, int *ours, int *theirs, cloche_error *error)
{
        int pair[2];

        if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
                return fail_errno(error, "cannot create a socket for the network helper");
        *ours = pair[0];
        *theirs = pair[1];
        return 0;
}

static int share_tally(struct network_helper *helper, int *fd, cloche_error *error)
{
        void *memory = MAP_FAILED;

        *fd = memfd_create("cloche-tally", MFD_CLOEXEC);
        if (*fd >= 0 && ftruncate(*fd, sizeof *helper->tally) == 0)
                memory = mmap(NULL, sizeof *helper->tally, PROT_READ, MAP_SHARED, *fd, 0);
        if (memory == MAP_FAILED)
                return fail_errno(error, "cannot share memory with the network helper");
        helper->tally = memory;
        return 0;
}

static int spawn(struct network_helper *helper, int *settings, int *handover, cloche_error *error)
{
        scoped_fd int their_settings = -1, their_handover = -1, their_notices = -1, tally = -1;
        char path[PATH_MAX];

        TRY(helper_locate("cloche-relay", path, error));
        TRY(connect_pair(SOCK_STREAM, settings, &their_settings, error));
        TRY(connect_pair(SOCK_SEQPACKET, handover, &their_handover, error));
        TRY(connect_pair(SOCK_SEQPACKET, &helper->notices, &their_notices, error));
        TRY(share_tally(helper, &tally, error));

        const int fds[HELPER_FD_COUNT] = {
                [HELPER_SETTINGS_FD] = their_settings,
                [STDOUT_FILENO] = -1,
                [STDERR_FILENO] = their_notices, /* for the loader, should a library be missing */
                [HELPER_HANDOVER_FD] = their_handover,
                [HELPER_NOTICE_FD] = their_notices,
                [HELPER_TALLY_FD] = tally,
        };
        return process_spawn(&(struct command){ .path = path, .fds = fds, .fd_count = HELPER_FD_COUNT },
                             &helper->pidfd, error);
}

int network_start(const struct network *network, const cloche_secrets *secrets,
                  struct network_helper **helper, int *handover, cloche_error *error)
{
        scoped(network_free_pointer) struct network_helper *started = NULL;
        scoped_fd int settings = -1, for_supervisor = -1;

        TRY(network_check_secrets(network, secrets, error));
        if (!(started = malloc(sizeof *started)))
                return fail_memory(error);
        *started = (struct network_helper){ .pidfd = -1, .notices = -1 };
        TRY(spawn(started, &settings, &for_supervisor, error));
        TRY(send_settings(settings, network, secrets, error));
        *handover = take_fd(&for_supervisor);
        *helper = take(started);
        return 0;
}

int network_fd(const struct network_helper *helper)
{
        return helper->notices;
}

int network_read(struct network_helper *helper, network_notice notice, void *context, cloche_error *error)
{
        char message[NOTICE_SIZE], line[4 * NOTICE_SIZE];
        ssize_t size;

        while ((size = recv(helper->notices, message, sizeof message, MSG_DONTWAIT)) > 0) {
                text_printable(bytes_trim((struct bytes){ message, (size_t)size }), line, sizeof line);
                if (notice)
                        notice(context, line);
        }
        if (size < 0 && errno == EAGAIN)
                return 0;
        if (!helper->finishing)
                return fail_as(
                        error, CLOCHE_ERROR_SYSTEM,
                        "the network helper cloche-relay has died, and the worker has lost its network");
        return helper->tally->delivered
                       ? 1
                       : fail_as(error, CLOCHE_ERROR_SYSTEM,
                                 "some of what the worker sent over the network has not arrived");
}

void network_finish(struct network_helper *helper)
{
        helper->finishing = true;
        shutdown(helper->notices, SHUT_WR);
}

void network_abandon(const struct network_helper *helper)
{
        if (helper->finishing)
                process_signal(helper->pidfd, SIGKILL);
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
        const struct tally *tally = helper->tally;
        scoped_json json_t *used = describe_table(&tally->used), *refused = describe_table(&tally->refused);

        return json_pack("{s:O, s:O, s:I}", "used", used, "refused", refused, "unlisted",
                         (json_int_t)tally->used.unlisted + (json_int_t)tally->refused.unlisted);
}

void network_free(struct network_helper *helper)
{
        if (!helper)
                return;
        process_signal(helper->pidfd, SIGKILL);
        process_reap(&helper->pidfd);
        close_fd(&helper->notices);
        if (helper->tally)
                munmap((void *)helper->tally, sizeof *helper->tally);
        free(helper);
}
