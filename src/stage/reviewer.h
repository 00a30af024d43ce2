/* What the library and the helper cloche-stage agree on. It is started as
 *
 *      cloche-stage diff|apply CALLER'S-PID FLAGS NAME [PATH...]
 *
 * and writes its output, and then a cloche_error whose status is 0 if all went well. */
#pragma once

enum {
        REVIEWER_INPUT,
        REVIEWER_OUTPUT,
        REVIEWER_MESSAGES,
        REVIEWER_ERROR,
        REVIEWER_FD_COUNT,
};

enum {
        REVIEWER_ACTION = 1,
        REVIEWER_CALLER,
        REVIEWER_FLAGS,
        REVIEWER_NAME,
        REVIEWER_PATHS,
};
