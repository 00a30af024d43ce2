/* The plan's rules speak of a view. Without mounts, each must hold where its file lies on the host. */
#pragma once

#include "broker/landlock/enclosure.h"
#include "plan/plan.h"
#include "supervisor/protocol.h"

int fail_for_mount(const char *what, cloche_error *error);

/* Refuses the rules for which that cannot be done. */
int check_places(const struct plan *plan, cloche_error *error);

/* In the supervisor. Fills in the enclosure's places, and makes in the private directory what they need
 * there. The secret files become places too. */
int settle_places(const rule_list *rules, struct supervisor_order *supervisor, struct enclosure *enclosure,
                  struct arena *arena, cloche_error *error);
