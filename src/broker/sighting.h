/* What a worker was seen to try, for `cloche explain`. The broker only writes it down. Whether the sandbox
 * denied it is judged afterwards, on the host.
 *
 * Sightings are appended to a file in memory. Each is a byte for the deed, a byte for the presence, a text
 * and a NUL. */
#pragma once

#include "broker/call.h"

enum {
        MOST_SIGHTING_BYTES = 64 * 1024 * 1024,
};

enum deed {
        /* The text is a path in the sandbox, without links as far as it exists. */
        DEED_LOOK = 'l',
        DEED_READ = 'r',
        DEED_RUN = 'x',
        DEED_WRITE = 'w',  /* to its content, and create it if need be */
        DEED_CHANGE = 'c', /* its content or its attributes */
        DEED_CREATE = 'n',
        DEED_REMOVE = 'd',
        DEED_REPLACE = 'm', /* by a rename */

        DEED_ASK_FOR_NAME = 'h', /* a host's name */
        DEED_CONNECT = 'a',      /* ADDRESS:PORT */
        DEED_SERVE = 's',        /* a port */
        DEED_CALL = 'k',         /* the number of a system call that cannot succeed */
};

enum presence {
        PRESENT = '+',
        ABSENT = '-',
        ABSENT_WITH_FOLDER = '=', /* the folder that would hold it is missing too */
};

struct sighting {
        enum deed deed;
        enum presence presence;
        const char *text;
};

/* False if the same was seen lately. It may forget, which costs only a repeated sighting. */
bool sighting_is_news(enum deed deed, const char *text);

void sighting_note(const struct call *call, struct sighting sighting);

/* For one that is no path; notes it only if it is news. */
void sighting_note_text(const struct call *call, enum deed deed, const char *format, ...) PRINTF(3);

/* watch_files.c: a path that starts at the caller's descriptor `directory`. */
void sighting_note_path(const struct call *call, enum deed deed, int directory, const char *path,
                        bool follows);

/* Takes the next one from the front of the file's content. */
bool sighting_next(struct bytes *unread, struct sighting *sighting);
