/* cloche-supervisor: the keeper and supervisor of a launch that was made through the library, and the
 * supervisor that an engine starts. */
#include <stdio.h>
#include <sys/stat.h>

#include "backend/backend.h"
#include "backend/engine/guest.h"
#include "backend/engine/handover.h"
#include "supervisor/supervisor.h"

int main(int argc, char **argv)
{
        struct message message = { 0 };
        struct order order = { 0 };
        struct stat channel;
        cloche_error error;

        if (argc == 2 && (same(argv[1], GUEST_OF_BWRAP) || same(argv[1], GUEST_OF_CONTAINER))) {
                guest_supervise(same(argv[1], GUEST_OF_CONTAINER), &error);
                /* The keeper reads this as the engine's complaint, and passes it on. */
                fprintf(stderr, "%s\n", error.message);
                return CLOCHE_STATUS_FAILED;
        }
        if (fstat(KEEPER_CHANNEL_FD, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
                fputs("cloche: cloche-supervisor is a part of Cloche, and does not run by itself\n", stderr);
                return CLOCHE_STATUS_FAILED;
        }
        if (detach_from_caller(&error) < 0 ||
            channel_receive(KEEPER_CHANNEL_FD, CHANNEL_WAIT, &message, &error) < 0 ||
            message_read(&message, describe_order, &order, &error) < 0)
                report_failure(KEEPER_CHANNEL_FD, &error);
        order.supervisor.channel = KEEPER_CHANNEL_FD;
        keep(&order);
}
