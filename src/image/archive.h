/* Reads a tar that may be compressed. A second process expands and hashes it meanwhile. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "digest/digest.h"
#include "image/report.h"

struct tar {
        struct archive *archive;
        struct expansion *expansion; /* shared with that process */
        int expanded, expander;
        struct progress progress;
        cloche_error read_error; /* has a status once reading has failed below libarchive */
};

/* Close the tar whether or not this succeeds. */
int tar_open(struct tar *tar, int fd, const char *step, cloche_error *error);
void tar_close(struct tar *tar);

/* Returns 1 for an entry, and 0 at the end. */
int tar_next(struct tar *tar, struct archive_entry **entry, cloche_error *error);

/* Fails with the cause behind libarchive's last error. */
int tar_fail(struct tar *tar, cloche_error *error);

/* After the last entry. A tar that is cut off between two entries differs from a whole one only in this. */
bool tar_has_end_marker(const struct tar *tar);

/* Reads what follows the entries, and gives the hash of the expanded stream. */
int tar_finish(struct tar *tar, struct digest *digest, cloche_error *error);
