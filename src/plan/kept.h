/* What the private directory starts with: files, and the folders that --state keeps between launches. Workers
 * write those, so nothing that Cloche does there follows a link. */
#pragma once

#include "plan/view/rule.h"

struct private_file {
        const char *path; /* below the private directory, as "/a/b" */
        const char *content;
};

typedef LIST(struct private_file) private_file_list;

/* The folders that --state keeps, ended by NULL. Each is a "/name" in the private directory and in the
 * state folder. */
extern const char *const kept_folders[];

/* Whether a path below the private directory, as "/a/b", lies in a kept folder. */
bool is_kept(const char *below);

/* Whether the rule is the bind of a kept folder. `state` may be NULL. */
bool shows_state(const struct rule *rule, const char *state);
