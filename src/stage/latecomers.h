/* Hides each file that the host creates while a worker runs, if a mask would have covered it at the start.
 *
 * No mount can wait for a name that a glob may match. So a thread of the launch watches the host's folders,
 * and removes such a file from the overlay. That leaves a mark among the changes, which goes again at the
 * end. */
#pragma once

#include "plan/view/layer.h"
#include "stage/store.h"

struct latecomers;

/* Takes `overlay`, a descriptor of the top of the workspace's layer. Until latecomers_stop the thread has the
 * stage to itself. If it cannot hide a file it shuts `channel`, which ends the supervisor, and
 * latecomers_stop fails. Free the result whether or not this succeeds. */
int latecomers_watch(struct stage *stage, const struct staging *staging, int overlay, int channel,
                     struct latecomers **watching, cloche_error *error);

/* When the sandbox's processes have ended. Both take NULL. */
int latecomers_stop(struct latecomers *latecomers, cloche_error *error);
void latecomers_free(struct latecomers *latecomers);
