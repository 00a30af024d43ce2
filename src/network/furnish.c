/* What lies in NETWORK_FOLDER. */
#include <fcntl.h>
#include <sys/un.h>

#include "base/clock.h"
#include "network/protocol.h"

/* Longer than a worker takes that does nothing. One that is still there by then hardly feels the helper's
 * start, and its first connection need not wait for it. */
#define START_DELAY (3 * MILLISECOND)

struct furnishing {
        int handover;
        const char *private_directory;
        struct arena *arena;
};

const char *network_relocate(struct arena *arena, const char *text, const char *private_directory)
{
        if (!private_directory || !strstr(text, NETWORK_FOLDER))
                return text;
        return arena_replace(arena, text, NETWORK_FOLDER,
                             arena_format(arena, "%s/" MOVED_NETWORK_FOLDER, private_directory));
}

static const char *locate(const struct furnishing *furnishing, const char *path)
{
        return network_relocate(furnishing->arena, path, furnishing->private_directory);
}

/* The file is empty until the helper has loaded and made its authority. The lease makes whoever opens it wait
 * for that, and ends when the helper closes the descriptor. */
static int create_trust_file(const char *path, bool *unleased)
{
        int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

        /* Without an owner, so that no signal announces a reader. */
        if (file >= 0 && (fcntl(file, F_SETLEASE, F_WRLCK) < 0 || fcntl(file, F_SETOWN, 0) < 0))
                *unleased = true;
        return file;
}

static int furnish_trust(const struct furnishing *furnishing, cloche_error *error)
{
        const int handover = furnishing->handover;
        scoped_message struct message written = { 0 };
        bool unleased = false;
        scoped_fd int own_roots = open_system_roots();
        scoped_fd int roots = create_trust_file(locate(furnishing, ROOTS_FILE), &unleased);
        scoped_fd int authority = create_trust_file(locate(furnishing, AUTHORITY_FILE), &unleased);
        scoped_fd int key_store = create_trust_file(locate(furnishing, KEY_STORE_FILE), &unleased);
        struct trust_files files = { roots, authority, key_store, own_roots, .awaited = unleased };

        if (roots < 0 || authority < 0 || key_store < 0)
                return fail_errno(error, "cannot create the certificate files in %s",
                                  locate(furnishing, NETWORK_FOLDER));
        TRY(channel_write(handover, HELPER_TRUST, describe_trust_files, &files, error));
        return files.awaited ? channel_receive(handover, CHANNEL_WAIT, &written, error) : 0;
}

static int furnish_agent(const struct furnishing *furnishing, cloche_error *error)
{
        const char *path = locate(furnishing, AGENT_SOCKET);
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        scoped_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

        if (!memccpy(address.sun_path, path, '\0', sizeof address.sun_path))
                return fail(error, "%s is too long for a socket; pick a shorter --private-root", path);
        if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
            listen(fd, SOMAXCONN) < 0)
                return fail_errno(error, "cannot create %s", path);
        return hand_over_door(furnishing->handover, -1, (struct open_door){ { .kind = DOOR_AGENT }, fd },
                              error);
}

int network_furnish(int handover, const struct network_setup *setup, const char *private_directory,
                    cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const struct furnishing furnishing = { handover, private_directory, &arena };
        scoped_fd int timer = -1;

        if (!setup->needed)
                return 0;
        TRY(receive_descriptor(handover, &timer, error));
        set_start_timer(timer, START_DELAY);
        if (setup->trusts)
                TRY(furnish_trust(&furnishing, error));
        return setup->lends_agent ? furnish_agent(&furnishing, error) : 0;
}
