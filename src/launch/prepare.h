/* The steps around a plan that take a lock or need an engine, which planning itself never does. */
#pragma once

#include "backend/engine/call.h"
#include "plan/plan.h"
#include "plan/trace.h"
#include "store/find.h"

/* Keep it for as long as the plan's image is read or run. */
struct held_image {
        struct arena arena;
        struct found_image found;
};

#define scoped_image scoped(held_image_release)

void held_image_release(struct held_image *image);

/* Finds the spec's image, if it names one, and then plans. `secrets` may be NULL. Both results start as
 * zeros, and are to be released whether or not this succeeds. */
int prepare_plan(const cloche_spec *spec, const cloche_secrets *secrets, struct held_image *image,
                 struct plan *plan, cloche_error *error);

/* The same, and notes the view in `trace` unless that is NULL. For `mount_table`, see struct premises. */
int prepare_traced_plan(const cloche_spec *spec, const cloche_secrets *secrets, const struct trace *trace,
                        const char *mount_table, struct held_image *image, struct plan *plan,
                        cloche_error *error);

/* The same for a plan that will not be launched. It creates nothing in the workspace. */
int preview_plan(const cloche_spec *spec, const cloche_secrets *secrets, struct held_image *image,
                 struct plan *plan, cloche_error *error);

/* Finds the program of the plan's back end, if it has one. Refuses one that is missing or whose engine is on
 * another machine, and contacts none. */
int prepare_engine(const cloche_spec *spec, const cloche_secrets *secrets, const struct held_image *image,
                   const struct plan *plan, struct arena *arena, struct engine *engine, cloche_error *error);
