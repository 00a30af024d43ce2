/* Who may do what with which path. It says nothing of how a back end enforces that; see mount.h for one way.
 */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "plan/view/file_mark.h"
#include "plan/view/layer.h"

/* {worker} in a sandbox. */
#define SANDBOX_PRIVATE_DIRECTORY "/worker"
#define SANDBOX_HOME SANDBOX_PRIVATE_DIRECTORY "/home"
/* Holds a stand-in for each of git's worktrees that the sandbox does not show. */
#define UNSEEN_WORKTREES "/dev/unseen-worktrees"

enum rule_kind {
        /* These grant the host's `source`: to read, and to write if the rule is `writable`. */
        RULE_SHOW,
        RULE_DEVICE,

        /* These narrow a grant. */
        RULE_READ_ONLY, /* the host's `source` */
        RULE_HIDE,      /* it looks empty */
        RULE_FILTER,    /* it reads as the text in `source` */

        /* These give what only the sandbox has. */
        RULE_LINK,      /* a link whose text is `source` */
        RULE_FILE,      /* a read-only file whose content is `source` */
        RULE_SCRATCH,   /* an empty directory */
        RULE_FOLDER,    /* a plain directory inside a RULE_SCRATCH */
        RULE_PRIVATE,   /* the private directory */
        RULE_PROC,      /* its own processes */
        RULE_TERMINALS, /* its own terminals */
};

/* A rule applies to `target`, a path as the worker sees it, and to all below it that no later rule names. */
struct rule {
        enum rule_kind kind;
        bool writable;
        bool directory;
        bool granted;          /* from a grant of the user's, and not from the profile */
        bool stands_in;        /* it is a stand-in, which guards nothing; see stand_ins.h */
        struct file_mark mark; /* of `covered`, when the plan was made */
        const char *source, *target;
        const char *covered;   /* for a rule that narrows: the host's file that lies at `target`, or NULL */
        struct layered staged; /* where `covered` or a grant's `source` lies in a layer, if it does */
};

typedef LIST(struct rule) rule_list;

/* If one path has two covers, the kind that is listed later wins. */
enum cover_kind {
        COVER_READ_ONLY,
        COVER_CONTENT,
        COVER_MASK,
};

/* A cover makes a canonical path of the host read-only, filters it or masks it. It becomes one rule for
 * each grant that shows the path. */
struct cover {
        const char *path, *content;
        enum cover_kind kind;
        struct file_mark mark;
        bool is_public; /* for COVER_CONTENT: every user can read the file */
        bool is_placed; /* some bind shows its path */
};

typedef LIST(struct cover) cover_list;

/* All that a worker may reach. A path under no rule does not exist for it, unless an image has it. The
 * lists are in the order of path_compare, so parents come first. */
struct access {
        rule_list rules;
        cover_list covers;       /* the worker must not rename a directory above one */
        bool shows_set_group_id; /* a granted directory has that bit, and passes it on */
        layer_list layers;
};

/* A root file system to lay the rules over, in place of an empty root. */
struct image {
        const char *root;   /* its directory in the store; NULL for none, or for an engine's own */
        const char *digest; /* NULL for none */
        bool writable;
        bool is_committed; /* the launch saves the changes as a new image */
};

static inline bool shows_host(const struct rule *rule)
{
        return rule->kind == RULE_SHOW || rule->kind == RULE_READ_ONLY || rule->kind == RULE_DEVICE;
}

/* What a worker writes in a layer never reaches the host. */
static inline bool lets_write_host(const struct rule *rule)
{
        return rule->writable && !rule->staged.layer;
}

/* Whether the worker finds the rule's file at the same path as the host has it. */
static inline bool shows_host_in_place(const struct rule *rule)
{
        return shows_host(rule) && same(rule->source, rule->target);
}

/* The rule that holds for this path of the worker's, or NULL. */
const struct rule *access_holder(const struct access *access, const char *path);

/* Adds a rule to a finished list, in place of one with the same target. */
void access_insert(struct access *access, struct arena *arena, struct rule rule);

/* Whether the worker has the host's file at this same canonical path. */
bool access_shows(const struct access *access, const char *path);

/* Whether a grant of the user's holds this canonical path of the host. */
bool access_grants(const struct access *access, const char *path);

/* Whether the worker can write this canonical path of the host. The innermost grant decides. */
bool access_lets_write(const struct access *access, const char *path);

/* The index of the first of the sorted covers that is `path` or comes after it. */
size_t first_cover_from(const cover_list *covers, const char *path);
