/* cloche-supervisor: the keeper and supervisor of a launch that was made through the library. */
#include <stdio.h>
#include <sys/stat.h>

#include "backend/backend.h"
#include "supervisor/supervisor.h"

int main(void)
{
        struct arena arena = { 0 };
        struct order order = { 0 };
        struct stat channel;
        cloche_error error;

        if (fstat(FD_CHANNEL, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
                fputs("cloche: cloche-supervisor is a part of Cloche, and does not run by itself\n", stderr);
                return CLOCHE_STATUS_FAILED;
        }
        if (detach_from_caller(&error) < 0 ||
            wire_receive(FD_CHANNEL, order_describe, &order, &arena, &error) < 0)
                report_failure(&error);
        keep(&order);
}
