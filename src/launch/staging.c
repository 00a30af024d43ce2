#include "launch/staging.h"

#include <sys/file.h>

#include "launch/binding.h"
#include "stage/latecomers.h"

static string_list name_secrets(struct arena *arena, struct matcher_sources sources)
{
        string_list names = { 0 };

        for (size_t i = 0; i < cloche_secrets_count(sources.bound); i++)
                list_add(arena, &names, secrets_at(sources.bound, i)->name);
        list_each (guess, &sources.guessed)
                list_add(arena, &names, guess->name);
        return names;
}

static int open_stage(struct sandbox *sandbox, const struct sandbox_start *start, cloche_error *error)
{
        const struct plan *plan = &sandbox->plan;
        const struct matcher_sources sources = secrets_to_hide(plan, start->secrets);
        struct stage_request request = { .name = plan->stage.name,
                                         .masked = plan->stage.masked,
                                         .guarded = plan->stage.guarded,
                                         .repositories = plan->stage.repositories,
                                         .census = plan->stage.census,
                                         .secret_names = name_secrets(&sandbox->arena, sources) };
        /* The sandbox's own is built later, so that a forked supervisor never has it. */
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;

        list_each (layer, &plan->access.layers)
                list_add(&sandbox->arena, &request.lowers, layer->lower);
        TRY(arena_check(&sandbox->arena, 0, error));
        TRY(matcher_of(sources, &matcher, error));
        request.matcher = matcher;
        return stage_open(&sandbox->stage, &request, error);
}

int staging_begin(struct sandbox *sandbox, const struct sandbox_start *start, struct order *order,
                  cloche_error *error)
{
        order->supervisor.stage_lock = -1;
        if (!sandbox->plan.stage.name)
                return 0;
        if (open_stage(sandbox, start, error) < 0) {
                stage_release(&sandbox->stage);
                sandbox->stage = NO_STAGE;
                return -1;
        }
        list_each (layer, &sandbox->plan.access.layers) {
                struct layer opened = *layer;

                opened.folder = stage_layer_over(&sandbox->stage, layer->lower)->folder;
                list_add(start->arena, &order->layers, opened);
        }
        order->supervisor.stage_lock = sandbox->stage.lock;
        return arena_check(start->arena, 0, error);
}

int staging_watch(struct sandbox *sandbox, cloche_error *error)
{
        if (sandbox->link.overlay < 0 || sandbox->is_stage_sealed || sandbox->latecomers ||
            sandbox->stage.lock < 0)
                return 0;
        TRY(latecomers_open(&sandbox->stage, &sandbox->plan.stage, &sandbox->plan.access.layers,
                            take_fd(&sandbox->link.overlay), &sandbox->latecomers, error));
        return lookout_start(sandbox->lookout, sandbox->latecomers, sandbox->link.channel, error);
}

static bool is_known(const guess_list *guesses, const struct secret *guess)
{
        list_each (known, guesses)
                if (same(known->name, guess->name) && same(known->value.data, guess->value.data))
                        return true;
        return false;
}

int staging_add_secrets(struct sandbox *sandbox, struct matcher_sources sources, cloche_error *error)
{
        struct arena *arena = &sandbox->arena;
        guess_list all = sandbox->later_guesses;
        struct matcher *matcher;

        if (sandbox->is_stage_sealed || sandbox->stage.lock < 0)
                return 0;
        list_each (guess, &sources.guessed)
                if (!is_known(&all, guess))
                        list_add(arena, &all,
                                 { .name = arena_string(arena, guess->name),
                                   .value = { arena_copy(arena, guess->value), guess->value.size } });
        TRY(arena_check(arena, 0, error));
        if (all.count == sandbox->later_guesses.count)
                return 0;
        sources.guessed = all;
        TRY(matcher_of(sources, &matcher, error));
        matcher_free(sandbox->later_matcher);
        sandbox->later_matcher = matcher;
        sandbox->later_guesses = all;
        return 0;
}

static bool holds_only_folders(struct stage *stage)
{
        list_each (layer, &stage->layers) {
                scoped_tree struct tree upper = NO_TREE;

                if (tree_open(&upper, &stage->arena, layer->upper, NULL) < 0 ||
                    tree_list(&upper, "", NULL) < 0)
                        return false;
                list_each (entry, &upper.entries)
                        if (!S_ISDIR(entry->type))
                                return false;
        }
        return true;
}

void staging_seal(struct sandbox *sandbox)
{
        const struct link *link = &sandbox->link;

        sandbox->has_failed_to_launch = !link->has_outcome || link->outcome.reason == CLOCHE_LAUNCH_FAILED;
        sandbox->is_stage_sealed = true;
        close_fd(&sandbox->link.overlay);
}

/* A sandbox can also fail long after its worker has started, and that work must stay. */
static bool was_made_in_vain(struct sandbox *sandbox)
{
        return sandbox->stage.is_new && sandbox->has_failed_to_launch && holds_only_folders(&sandbox->stage);
}

int staging_end(struct sandbox *sandbox, cloche_error *error)
{
        if (sandbox->stage.lock < 0)
                return 0;
        int result = latecomers_close(sandbox->latecomers, error);
        if (was_made_in_vain(sandbox))
                stage_cancel(&sandbox->stage);
        else if (sandbox->has_matcher &&
                 stage_close(&sandbox->stage, sandbox->later_matcher ?: sandbox->matcher,
                             result < 0 ? NULL : error) < 0)
                result = -1;
        latecomers_free(take(sandbox->latecomers));
        matcher_free(take(sandbox->later_matcher));
        /* Closing is not enough while another thread's child has a copy of the descriptor. */
        flock(sandbox->stage.lock, LOCK_UN);
        stage_release(&sandbox->stage);
        sandbox->stage = NO_STAGE;
        return result;
}
