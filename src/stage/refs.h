/* The refs that a stage carries: HEAD, branches, tags, notes and the stash, loose or packed. */
#pragma once

#include "stage/overlay.h"

#define SYMBOLIC_REF "ref: "
#define PACKED_REFS "packed-refs"
#define STASH_REF "refs/stash"
#define STASH_LOG "logs/refs/stash"
/* The value of a ref that is there and says nothing that git would write. */
#define BROKEN_REF "?"

struct ref {
        const char *name;
        const char *value; /* hex digits, or SYMBOLIC_REF and a name */
        bool is_packed;
};

typedef LIST(struct ref) ref_list;

/* Sorted by name. `folder` is git's directory in the overlay. They are the host's, or those that a worker
 * sees.
 */
int refs_of_host(struct overlay *overlay, const char *folder, ref_list *refs, cloche_error *error);
int refs_of_stage(struct overlay *overlay, const char *folder, ref_list *refs, cloche_error *error);

const struct ref *ref_find(const ref_list *refs, const char *name);

/* "" if there is none. */
const char *ref_value(const ref_list *refs, const char *name);

/* The sorted names in any of the lists, which end with NULL. */
string_list ref_names(struct arena *arena, const ref_list *const lists[]);
