#include "launch/prepare.h"

#include "backend/backend.h"
#include "plan/identity.h"
#include "plan/resolve.h"

void held_image_release(struct held_image *image)
{
        image_release(&image->found);
        arena_release(&image->arena);
}

static int find_engine(const struct engine_request *request, struct arena *arena, struct engine *engine,
                       cloche_error *error)
{
        const struct backend *backend = backend_at((unsigned)request->spec->backend);

        if (backend->locate)
                TRY(backend->locate(backend->name, request, arena, engine, error));
        return backend->check ? arena_check(arena, backend->check(engine, arena, error), error) : 0;
}

static int find_image(const cloche_spec *spec, const cloche_secrets *secrets, struct held_image *image,
                      cloche_error *error)
{
        const struct backend *backend = backend_at((unsigned)spec->backend);
        struct engine engine;

        if (!backend->find_image)
                return image_find(&image->arena, spec->image, &image->found, error);
        TRY(find_engine(&(struct engine_request){ .spec = spec, .secrets = secrets }, &image->arena, &engine,
                        error));
        return backend->find_image(&engine, spec->image, &image->arena, &image->found, error);
}

static int make_plan(const cloche_spec *spec, struct premises premises, struct held_image *image,
                     struct plan *plan, cloche_error *error)
{
        premises.image = &image->found;
        premises.uses_engine = backend_at((unsigned)spec->backend)->locate;
        if (spec->image) {
                /* These checks come first, so that no engine is contacted for a launch that is plainly
                 * wrong. */
                TRY(plan_check_settings(spec, &premises, error));
                TRY(arena_check(&image->arena, find_image(spec, premises.secrets, image, error), error));
        }
        return plan_resolve(spec, &premises, plan, error);
}

int prepare_plan(const cloche_spec *spec, const cloche_secrets *secrets, struct held_image *image,
                 struct plan *plan, cloche_error *error)
{
        return make_plan(spec, (struct premises){ .secrets = secrets }, image, plan, error);
}

int prepare_traced_plan(const cloche_spec *spec, const cloche_secrets *secrets, const struct trace *trace,
                        const char *mount_table, struct held_image *image, struct plan *plan,
                        cloche_error *error)
{
        return make_plan(spec,
                         (struct premises){ .secrets = secrets, .trace = trace, .mount_table = mount_table },
                         image, plan, error);
}

int preview_plan(const cloche_spec *spec, const cloche_secrets *secrets, struct held_image *image,
                 struct plan *plan, cloche_error *error)
{
        return make_plan(spec, (struct premises){ .secrets = secrets, .is_preview = true }, image, plan,
                         error);
}

int prepare_engine(const cloche_spec *spec, const cloche_secrets *secrets, const struct held_image *image,
                   const struct plan *plan, struct arena *arena, struct engine *engine, cloche_error *error)
{
        return find_engine(
                &(struct engine_request){ spec, secrets, plan->hidden_imports, image->found.variables },
                arena, engine, error);
}

int cloche_plan(const cloche_spec *spec, char **json, cloche_error *error)
{
        scoped_image struct held_image image = { 0 };
        scoped_plan struct plan plan = { 0 };
        scoped_json json_t *description = NULL;

        TRY(preview_plan(spec, NULL, &image, &plan, error));
        if (plan.program_error.status)
                return fail_with(error, &plan.program_error);
        TRY(plan_describe(&plan, NULL, &description, error));
        return json_export(description, JSON_INDENT(2), json, error);
}
