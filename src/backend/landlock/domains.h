/* The two Landlock domains of a sandbox. The supervisor's lets it use what is granted and no more, which
 * bounds a mistake of the broker's. Each worker's lies within it, and lets the worker only read and run. */
#pragma once

#include "broker/landlock/enclosure.h"

enum {
        LANDLOCK_WITH_REFER = 2,
        LANDLOCK_WITH_TRUNCATE = 3,
        LANDLOCK_WITH_SCOPES = 6,
};

/* 0 without Landlock. */
int landlock_version(void);

/* Enters the first, and leaves the second in the enclosure. The process has one thread and no_new_privs. */
int enter_domains(struct enclosure *enclosure, int version, cloche_error *error);
