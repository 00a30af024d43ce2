/* What a caller asks of a named sandbox's keeper, besides commands. A connection carries one request. */
#pragma once

#include "launch/remote.h"

enum {
        /* Is answered in kind, with JSON. */
        MESSAGE_DESCRIBE = FIRST_NAMED_MESSAGE,
        /* Both are answered by pieces of the log, of which the last is empty. */
        MESSAGE_READ_LOG,
        MESSAGE_FOLLOW_LOG,
        MESSAGE_LOG,
        /* Is answered in kind when all is gone, with a bool: whether the keeper's process is about to end. */
        MESSAGE_STOP,
};
