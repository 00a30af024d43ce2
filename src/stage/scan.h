/* Finds the files in a writable layer that hold a secret. */
#pragma once

#include "redact/redact.h"
#include "stage/tree.h"

struct leak {
        const char *path; /* redacted, if the secret is in the name */
        bool is_in_name;
        uint64_t count;     /* of the secrets' appearances */
        bool is_recognized; /* by the launch that has its stage open */
        /* In a stage, these find the file again under another name. */
        uint64_t inode;
        int64_t born;
};

typedef LIST(struct leak) leak_list;

/* Looks at the name, the attributes and the content or link text of one entry. The count is 0 if it is clean.
 */
int scan_entry(struct tree *tree, const struct tree_entry *entry, const struct matcher *matcher,
               struct leak *leak, cloche_error *error);

/* Appends each leak below a canonical folder that nothing writes any more, with its path from there. A folder
 * that is too deep to be searched counts as one. */
int scan_folder(struct arena *arena, const char *folder, const struct matcher *matcher, leak_list *leaks,
                cloche_error *error);
