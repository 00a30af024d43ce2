/* Files of the system that would be wrong for a worker as they are, and what stands in for them. */
#pragma once

#include "plan/view/layout.h"

/* The files that can have a stand-in. The comments say what `addition` is for each. */
#define SYSTEM_USERS "/etc/passwd"         /* the worker's entry, for a file that has none */
#define SYSTEM_GROUPS "/etc/group"         /* the same */
#define LOGIN_SCRIPT "/etc/profile"        /* lines to append */
#define SSH_SETTINGS "/etc/ssh/ssh_config" /* the same, or none */

/* The name of a user or a group that the system lacks. */
#define DEFAULT_USER_NAME "worker"

/* The rule that asks for a stand-in for one of these. */
static inline struct rule stand_in_for(const char *path, const char *addition)
{
        return (struct rule){ .kind = RULE_FILE, .stands_in = true, .target = path, .source = addition };
}

/* Returns the rules for the stand-in that `wish` asks for. There are none if the file is right already, or
 * if the user has granted or masked it. */
rule_list make_stand_ins(const struct layout *layout, const struct rule *wish);

/* As layout_fit_late, for a view whose stand-ins are still wishes because the host cannot read an engine's
 * image. */
int fit_to_engines_image(struct arena *arena, const char *root, mount_list *mounts, cloche_error *error);
