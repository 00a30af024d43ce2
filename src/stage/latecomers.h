/* Hides a file that the host creates while a worker runs; the lookout says which.
 *
 * It is removed through the overlay, so that the worker never sees the name and can make a file of its own
 * there. That leaves a mark among the changes, which goes again at the end. Paths are the host's. */
#pragma once

#include "plan/view/layer.h"
#include "stage/store.h"

struct latecomers;

/* Takes `overlay`, a descriptor of the top of the workspace's layer. Until latecomers_close they have the
 * stage to themselves. Free the result whether or not this succeeds. */
int latecomers_open(struct stage *stage, const struct staging *staging, const layer_list *layers, int overlay,
                    struct latecomers **opened, cloche_error *error);

/* Whether it lies in the workspace, and was not there at the start. */
bool latecomers_is_new(struct latecomers *latecomers, const char *path);

/* Whether the worker finds a file of the stage's there, whatever the host has. */
bool latecomers_has_own(struct latecomers *latecomers, const char *path);

enum hiding {
        HIDING_DONE,
        HIDING_POSTPONED, /* it must be tried again later */
        HIDING_FAILED,    /* the worker can go on reading the file, as in another user's folder */
};

enum hiding latecomers_hide(struct latecomers *latecomers, const char *path);

/* Names the hidden files in the stage's description, so that after a kill no mark passes for the worker's
 * removal. It writes all of them, so call it once after a series. */
int latecomers_note(struct latecomers *latecomers, cloche_error *error);

/* When the sandbox's processes have ended. Both take NULL. */
int latecomers_close(struct latecomers *latecomers, cloche_error *error);
void latecomers_free(struct latecomers *latecomers);
