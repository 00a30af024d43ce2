/* Making connections to the outside. A "course" says how: to which addresses, through the caller's own proxy
 * (the "parent") or not, and under TLS or not. */
#pragma once

#include "network/parent.h"
#include "relay/stream.h"

enum course_kind {
        COURSE_TUNNEL,
        COURSE_HTTP,
        COURSE_HTTPS,
};

struct course {
        struct endpoint target;
        enum course_kind kind;
        const host_grant_list *grants; /* that its addresses must satisfy; NULL for any address */
};

bool course_equals(const struct course *a, const struct course *b);

/* Whether its requests go to a parent as they are, with their whole URL, and not through a tunnel. `parent`
 * then gets that one; release its login in any case. */
bool course_is_forwarded(const struct course *course, struct parent *parent);

struct dial;

/* Starts a dial if `*dial` is NULL, and frees it at its end. Gives 1 with `stream`, 0 while `actor` has to
 * wait, or the negated HTTP status of a failure. The caller has then been told of that too. */
int dial_advance(struct dial **dial, const struct course *course, struct actor *actor, struct stream **stream,
                 cloche_error *error);

void dial_free(struct dial **dial);
