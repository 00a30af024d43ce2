/* What the lookout says to the mender, or to Landlock's broker; see lookout/lookout.h. */
#pragma once

#include "base/channel.h"

struct late_cover {
        const char *target;  /* as the worker sees it */
        const char *content; /* "" for a mask; NULL takes an earlier late cover off again */
        bool is_read_only;   /* in place of `content`: the target and all below it, for good */
};

static inline void describe_late_cover(struct wire *wire, void *object)
{
        struct late_cover *cover = object;

        wire_string(wire, &cover->target);
        wire_string(wire, &cover->content);
        wire_value(wire, &cover->is_read_only);
}
