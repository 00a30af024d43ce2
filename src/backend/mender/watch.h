/* Watches the directories that lead to covered names, and restores each cover that is missing.
 *
 * The mount table would not tell of a file that is renamed away and made anew. A user has few inotify
 * instances, and closing one takes milliseconds. F_NOTIFY has neither drawback: it raises a signal. */
#pragma once

#include "backend/mender/workshop.h"

struct watch {
        struct arena arena;
        struct name *roots;
        int lookout; /* the channel of broker/lookout.h, or -1 */
        struct workshop workshop;
        uint64_t start;  /* comparable with the `birth` of a file's mark */
        bool is_partial; /* some change would raise no signal, so all names are checked at intervals */
};

/* Before any worker runs. Opens the roots. */
int watch_open(struct watch *watch, cloche_error *error);

/* With all signals blocked. Returns 0 once `end` is readable, or -1 if a cover cannot be restored. */
int watch_run(struct watch *watch, int end, cloche_error *error);
