/* What passes between the library and cloche-relay. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum helper_fd {
        /* A stream of items up to its end: a tag, a text and a NUL each. */
        HELPER_SETTINGS_FD = 0,
        /* From the supervisor, a message with a listener for each port; back, one byte once they are served.
         */
        HELPER_HANDOVER_FD = 3,
        /* To the caller, a line in each message. The helper ends when the caller's side closes. */
        HELPER_NOTICE_FD,
        /* A struct tally to map. Being shared, it costs a request no message and survives a crash. */
        HELPER_TALLY_FD,
        HELPER_FD_COUNT,
};

enum setting_tag {
        SETTING_HOST = 'h',
        SETTING_PORT = 'p',
        SETTING_RELAY = 'r',
        SETTING_SECRET = 's',   /* the value; one for each relay, in their order */
        SETTING_VARIABLE = 'v', /* NAME=VALUE, of the caller's proxy and certificate settings */
        SETTING_PATIENCE = 't', /* how long a worker may stall, as a duration */
};

enum {
        NOTICE_SIZE = 1024,
        TALLY_ROWS = 256,
};

struct tally_row {
        uint64_t count;
        char kind[8];
        char name[368];
};

struct tally_table {
        _Atomic uint64_t size; /* raised once the new row is whole */
        uint64_t unlisted;     /* what found no free row */
        struct tally_row rows[TALLY_ROWS];
};

/* Apart, so that a flood of refusals hides nothing that was used. */
struct tally {
        struct tally_table used, refused;
        bool delivered; /* all that the worker sent, by the time that the helper ended */
};
