#include "relay/spares.h"

/* A request that meets a closing connection cannot always be repeated, and many servers close after 5 s. */
#define LONGEST_REST (4 * SECOND)

enum {
        MOST_KEPT = 64,
};

/* The latest comes last. */
static struct kept {
        struct course course;
        struct stream *stream;
        uint64_t until;
} kept[MOST_KEPT];
static size_t count;
static struct actor tending;

static struct stream *remove_at(size_t index)
{
        struct stream *stream = kept[index].stream;

        memmove(kept + index, kept + index + 1, (--count - index) * sizeof *kept);
        return stream;
}

/* A server that speaks unasked is closing, or has sent more than its answer. */
static bool is_fit(struct stream *stream)
{
        return !stream_peek(stream).size && !stream->ended && !stream->watch.deaf;
}

static void tend(struct actor *actor)
{
        uint64_t now = clock_now();

        for (size_t i = count; i--;)
                if (kept[i].until <= now || !is_fit(kept[i].stream))
                        stream_close(&(struct stream *){ remove_at(i) });
        if (count)
                actor_wake_at(actor, kept[0].until);
}

bool spares_has(const struct course *course)
{
        for (size_t i = 0; i < count; i++)
                if (course_equals(&kept[i].course, course))
                        return true;
        return false;
}

struct stream *spares_take(const struct course *course, struct actor *actor)
{
        for (size_t i = count; i--;)
                if (course_equals(&kept[i].course, course) && is_fit(kept[i].stream)) {
                        kept[i].stream->watch.actor = actor;
                        return remove_at(i);
                }
        return NULL;
}

void spares_keep(const struct course *course, struct stream **stream)
{
        if (!is_fit(*stream))
                return stream_close(stream);
        if (!tending.advance)
                actor_start(&tending, tend);
        if (count == MOST_KEPT)
                stream_close(&(struct stream *){ remove_at(0) });
        (*stream)->watch.actor = &tending;
        kept[count++] = (struct kept){ *course, take(*stream), clock_now() + LONGEST_REST };
        actor_wake_at(&tending, kept[0].until);
}
