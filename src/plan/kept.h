/* What the private directory starts with: files, and the folders that --state keeps between launches. Workers
 * write those, so nothing that Cloche does there follows a link. */
#pragma once

#include "plan/view/rule.h"

struct private_file {
        const char *path; /* below the private directory, as "/a/b" */
        const char *content;
};

typedef LIST(struct private_file) private_file_list;

/* Each is "/name", below both the private directory and the state folder. NULL ends them. */
extern const char *const kept_folders[];

/* For a path below the private directory, as "/a/b". */
bool is_kept(const char *below);

/* Whether the rule puts one of them in its place. `state` may be NULL. */
bool shows_state(const struct rule *rule, const char *state);
