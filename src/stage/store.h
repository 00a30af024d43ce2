/* The stages of a user, in CLOCHE_HOME/stages:
 *
 *      NAME/description        the fields of struct stage; see records.h
 *      NAME/N/upper, work      the overlay's folders for the Nth layer
 *      NAME/N/bases            what the host had at each changed path; see bases.h
 *      NAME/0/census           the workspace's names, until the launch has ended; see plan/survey/census.h
 *      NAME/refs-N, index-N    the same for the Nth repository; see snapshot.h
 *      .rubbish-RANDOM         a stage that is being removed
 *
 * A stage's lock is an flock() on its folder, and so ends with its holders. Whoever changes a stage has it.
 */
#pragma once

#include "stage/scan.h"

struct stage_layer {
        const char *lower, *folder, *upper, *work; /* absolute */
};

struct stage_repository {
        const char *directory;
        bool is_applied; /* the host has its refs and index, and the stage has yet to drop its own */
        int index;       /* the host's, as it was when the launch began; or -1 */
};

struct stage_doubts {
        bool is_unclosed;
        string_list unscanned;
};

struct stage {
        struct arena arena;
        const char *name, *path;
        int lock; /* the stage's folder, open; locked or not */
        bool is_new;
        string_list secret_names;   /* of the launch that has it open */
        struct stage_doubts before; /* as that launch found them */

        /* The description. Times are in nanoseconds, on the clock of the files' ctime. */
        int64_t created;
        int64_t began;    /* of the last launch, or of the first of the killed ones just before it */
        bool is_unclosed; /* the last launch still runs, was killed, or could not close the stage */
        bool is_applying; /* the same for the last apply */
        LIST(struct stage_layer) layers;
        LIST(struct stage_repository) repositories;
        string_list masked, guarded; /* by any launch */
        string_list unscanned;       /* the names of the secrets that such launches had */
        string_list
                ignored; /* sorted; what an apply left out, and its changes to the rules would let through */
        leak_list leaks;
};

#define NO_STAGE ((struct stage){ .lock = -1 })
#define scoped_stage scoped(stage_release)

void stage_release(struct stage *stage);

/* The folder of all stages, which need not exist. */
int stages_folder(struct arena *arena, const char **folder, cloche_error *error);

enum stage_access {
        STAGE_READ,
        STAGE_CHANGE,
        STAGE_CREATE, /* or change */
};

/* Opens the folder, and takes the lock unless it is only to be read. */
int stage_find(struct stage *stage, const char *name, enum stage_access access, cloche_error *error);

/* Without a description, the stage is new and has no layers. */
int stage_read(struct stage *stage, cloche_error *error);
int stage_write(struct stage *stage, cloche_error *error);

/* Returns when the description is on the disk. A launch does not wait for that. */
int stage_sync(struct stage *stage, cloche_error *error);

void stage_add_layer(struct stage *stage, const char *lower);
void stage_add_repository(struct stage *stage, const char *directory);

/* Whether a launch or an apply has the lock. Only for a stage that was found to be read. */
bool stage_is_in_use(const struct stage *stage);

/* Removes a stage whose lock the caller has. */
int stage_discard(struct stage *stage, cloche_error *error);
