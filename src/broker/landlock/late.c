#include "broker/landlock/late.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/path.h"
#include "base/sorted.h"
#include "broker/lookout.h"

static struct {
        pthread_rwlock_t lock;
        struct arena arena; /* keeps a replaced rule too, since a handler may still be using it */
        LIST(const struct rule *) places; /* in the order of path_compare */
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

const struct rule *first_late_place_in(const char *path)
{
        if (!late.has_any)
                return NULL;
        pthread_rwlock_rdlock(&late.lock);
        const size_t position = list_first_not_before(&late.places, path, compare_place_to_path);
        const struct rule *first = position < late.places.count ? late.places.items[position] : NULL;
        pthread_rwlock_unlock(&late.lock);

        return first && path_below(first->target, path) ? first : NULL;
}

static void put(const struct late_cover *cover)
{
        const size_t position = list_first_not_before(&late.places, cover->target, compare_place_to_path);
        const struct rule **at = late.places.items + position;

        if (position < late.places.count && same((*at)->target, cover->target))
                memmove(at, at + 1, (--late.places.count - position) * sizeof *at);

        struct rule *rule = cover->content ? arena_allocate(&late.arena, sizeof *rule) : NULL;
        if (!rule)
                return;
        *rule = (struct rule){ *cover->content ? RULE_FILTER : RULE_HIDE, .granted = true,
                               .source = arena_string(&late.arena, cover->content),
                               .target = arena_string(&late.arena, cover->target) };
        list_add(&late.arena, &late.places, rule);
        if (late.arena.exhausted)
                return;
        at = late.places.items + position;
        memmove(at + 1, at, (late.places.count - 1 - position) * sizeof *at);
        *at = rule;
}

int late_places_hear(int lookout, cloche_error *error)
{
        scoped_message struct message message = { 0 };
        struct late_cover cover;

        TRY(channel_receive(lookout, CHANNEL_WAIT, &message, error));
        TRY(message_read(&message, describe_late_cover, &cover, error));
        pthread_rwlock_wrlock(&late.lock);
        put(&cover);
        late.has_any = late.places.count > 0;
        pthread_rwlock_unlock(&late.lock);
        return arena_check(&late.arena, 0, error);
}
