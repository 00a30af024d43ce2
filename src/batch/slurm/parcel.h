/* All that one chunk needs, which reaches it in one sealed box. */
#pragma once

#include <sodium.h>

#include "batch/job.h"

struct named_value {
        const char *name, *value; /* the value may be NULL */
};

typedef LIST(struct named_value) named_values;

static inline bool entry_imports(const struct entry *entry)
{
        return entry->kind == ENTRY_ENV_FILE || entry->kind == ENTRY_IMPORT;
}

/* What a launch takes from the submitter. */
struct parcel_launch {
        struct digest env_files;
        string_list imports;      /* for each entry that imports, in order, the text of an env file */
        string_list secret_files; /* which gave it secrets, and so are masked */
        string_list inherited;    /* by --inherit, from the submitter and not from the node */
        unsigned umask;
};

struct parcel_job {
        const char *text, *identity;
        const char *description; /* of an attempt, as JSON; or NULL */
        struct job_place place;
        LIST(struct parcel_launch) launches;
};

struct parcel {
        struct arena arena;
        struct common common;
        named_values environment; /* what resolving a launch reads of the submitter's */
        named_values secrets;
        LIST(struct parcel_job) jobs;
};

#define scoped_parcel scoped(parcel_release)

void parcel_release(struct parcel *parcel);
void parcel_begin(struct parcel *parcel, const struct common *common);

/* Adds the job, with its imported values and the secrets that it declares. */
int parcel_add(struct parcel *parcel, struct job *job, struct bytes text, struct job_place place,
               cloche_error *error);

int parcel_seal(struct parcel *parcel, struct bytes public_key, struct buffer *box, cloche_error *error);

struct key_pair {
        unsigned char public_key[crypto_box_PUBLICKEYBYTES], secret_key[crypto_box_SECRETKEYBYTES];
};

int key_pair_make(struct key_pair *keys, cloche_error *error);
int parcel_open(struct parcel *parcel, struct bytes box, const struct key_pair *keys, cloche_error *error);
