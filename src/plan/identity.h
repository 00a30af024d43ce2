/* The resolved launch as JSON, and the identity that is its hash. */
#pragma once

#include "digest/digest.h"
#include "plan/plan.h"
#include "secret/secrets.h"

/* Gives {"identity", "launch"}, hashing the program and the inputs. `cache` may be NULL. */
int plan_describe(const struct plan *plan, struct digest_cache *cache, json_t **description,
                  cloche_error *error);

/* The same, with the defaults of release 0.1. Use it only to compare: it hashes files that are now masked. */
int plan_describe_as_first_release(const struct plan *plan, const cloche_secrets *secrets,
                                   struct digest_cache *cache, json_t **description, cloche_error *error);

/* The state and the steps that the two functions above share. */
struct describer {
        const struct plan *plan;
        struct arena arena;
        file_list unhashed;
        bool is_of_first_release; /* that release looked for a script only in the first argument */
};

#define scoped_describer scoped(describer_release)

static inline void describer_release(struct describer *describer)
{
        arena_release(&describer->arena);
}

/* Keeps a file's content out of the identity. describe_launch adds the launch's env files itself. */
void leave_unhashed(struct describer *describer, const char *path);
int describe_launch(struct describer *describer, struct digest_cache *cache, json_t **described,
                    cloche_error *error);
int identify_launch(json_t *launch, json_t **description, cloche_error *error);

/* A string, or {"base64": ...} for bytes that are not UTF-8. NULL when memory runs out. */
json_t *json_text(struct bytes text);

/* A number, or "unlimited". */
json_t *json_rlimit(uint64_t value);

/* The size of the placeholder that `text` starts with, or 0. */
size_t placeholder_size(const char *text);
