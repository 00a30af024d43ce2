#include "lookout/staged.h"

#include "lookout/table.h"

bool leave_to_stage(struct sentry *sentry, const char *path, const char *new_part)
{
        struct latecomers *latecomers = sentry->latecomers;

        if (!latecomers)
                return false;
        if (!new_part || !latecomers_is_new(latecomers, new_part))
                return latecomers_has_own(latecomers, path);

        const enum hiding hiding = latecomers_hide(latecomers, path);
        if (hiding == HIDING_POSTPONED)
                table_put_text(&sentry->round, &sentry->undecided, path, "");
        return hiding != HIDING_FAILED;
}
