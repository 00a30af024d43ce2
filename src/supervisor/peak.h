/* What a process held between two looks.
 *
 * The kernel keeps a high-water mark for each process, but it includes mapped files, which are no part of the
 * limit. The count of page faults tells the two apart: a fault on a file maps many pages at once, and one on
 * new memory a single page. Where the figures leave a doubt, the estimate is the lower one. */
#pragma once

#include "supervisor/timesheet.h"

struct peak {
        uint64_t most_mapped; /* by any process at any look */
        /* The mark of a process that has gone shows only when its topmost ancestor is reaped. Until then this
         * is the last look at the likeliest such process, and the faults that it can have had afterwards. */
        struct process suspect;
        uint64_t suspect_faults;
        bool has_looked;
};

/* After each look with memory: whether one process is known to have been above the limit. */
bool peak_passed(struct peak *peak, const struct timesheet *timesheet, uint64_t limit);
