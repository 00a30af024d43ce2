#include "broker/landlock/late.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/path.h"
#include "base/sorted.h"
#include "broker/lookout.h"

/* In the order of path_compare. */
typedef LIST(const struct rule *) place_list;

static struct {
        pthread_rwlock_t lock;
        struct arena arena;          /* keeps a replaced rule too, since a handler may still be using it */
        place_list masks, read_only; /* apart, since a mask can come and go on a read-only file */
        atomic_bool has_any;
} late = { .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP };

static int compare_place_to_path(const void *place, const void *path)
{
        return path_compare((*(const struct rule *const *)place)->target, path);
}

bool has_late_places(void)
{
        return late.has_any;
}

static const struct rule *first_in(const place_list *places, const char *path)
{
        const size_t position = list_first_not_before(places, path, compare_place_to_path);
        const struct rule *first = position < places->count ? places->items[position] : NULL;

        return first && path_below(first->target, path) ? first : NULL;
}

const struct rule *first_late_place_in(const char *path)
{
        if (!late.has_any)
                return NULL;
        pthread_rwlock_rdlock(&late.lock);
        const struct rule *first = first_in(&late.masks, path) ?: first_in(&late.read_only, path);
        pthread_rwlock_unlock(&late.lock);

        return first;
}

const struct rule *late_mask_holding(const char *path)
{
        const struct rule *holder = NULL, *next;
        char start[PATH_MAX];

        if (!late.has_any)
                return NULL;
        pthread_rwlock_rdlock(&late.lock);
        for (size_t size = 0; !holder && path[size] == '/';) {
                size += 1 + strcspn(path + size + 1, "/");
                *(char *)mempcpy(start, path, size) = '\0';
                if (!(next = first_in(&late.masks, start)))
                        break;
                holder = next->target[size] ? NULL : next;
        }
        pthread_rwlock_unlock(&late.lock);
        return holder;
}

const struct rule *late_read_only_place(const char *path)
{
        const struct rule *holder = NULL;

        if (!late.has_any)
                return NULL;
        pthread_rwlock_rdlock(&late.lock);
        list_each (place, &late.read_only)
                if (path_below(path, (*place)->target))
                        holder = *place;
        pthread_rwlock_unlock(&late.lock);
        return holder;
}

/* NULL for a cover that is taken off. */
static const struct rule *rule_for(const struct late_cover *cover)
{
        const char *source = cover->is_read_only ? cover->target : cover->content;
        struct rule *rule = source ? arena_allocate(&late.arena, sizeof *rule) : NULL;

        if (!rule)
                return NULL;
        *rule = (struct rule){ .kind = cover->is_read_only ? RULE_READ_ONLY
                                       : *source           ? RULE_FILTER
                                                           : RULE_HIDE,
                               .granted = true,
                               .source = arena_string(&late.arena, source),
                               .target = arena_string(&late.arena, cover->target) };
        return rule;
}

static void put(place_list *places, const char *target, const struct rule *rule)
{
        const size_t position = list_first_not_before(places, target, compare_place_to_path);
        const struct rule **at = places->items + position;

        if (position < places->count && same((*at)->target, target))
                memmove(at, at + 1, (--places->count - position) * sizeof *at);
        if (!rule)
                return;
        list_add(&late.arena, places, rule);
        if (late.arena.exhausted)
                return;
        at = places->items + position;
        memmove(at + 1, at, (places->count - 1 - position) * sizeof *at);
        *at = rule;
}

int late_places_hear(int lookout, cloche_error *error)
{
        scoped_message struct message message = { 0 };
        struct late_cover cover;

        TRY(channel_receive(lookout, CHANNEL_WAIT, &message, error));
        TRY(message_read(&message, describe_late_cover, &cover, error));
        pthread_rwlock_wrlock(&late.lock);
        put(cover.is_read_only ? &late.read_only : &late.masks, cover.target, rule_for(&cover));
        late.has_any = late.masks.count || late.read_only.count;
        pthread_rwlock_unlock(&late.lock);
        return arena_check(&late.arena, 0, error);
}
