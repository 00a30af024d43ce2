/* Makes a few denials of many, and withholds the remedies that would show too much. */
#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "explain/inquiry.h"

enum {
        /* So many grants in one folder become a grant of the folder. */
        CROWD = 4,
};

static bool is_option(const struct remedy *remedy, const char *option)
{
        return remedy->option && same(remedy->option, option);
}

static bool grants_path(const struct remedy *remedy)
{
        return is_option(remedy, "read") || is_option(remedy, "write") || is_option(remedy, "volume") ||
               is_option(remedy, "workspace");
}

static int compare_remedies(const struct denial *a, const struct denial *b)
{
        if (a->needs_thought != b->needs_thought)
                return a->needs_thought - b->needs_thought;
        /* Those without a remedy come last. */
        if (!a->remedy.option || !b->remedy.option)
                return !a->remedy.option - !b->remedy.option ?: path_compare(a->name, b->name);
        return strcmp(a->remedy.option, b->remedy.option)
                       ?: path_compare(a->remedy.value ?: "", b->remedy.value ?: "");
}

static int compare_denials(const void *left, const void *right)
{
        const struct denial *a = left, *b = right;

        return (int)a->kind - (int)b->kind ?: compare_remedies(a, b) ?: path_compare(a->name, b->name) ?: a->is_only_looked - b->is_only_looked;
}

/* Whether both have the same kind of remedy, and that of `denial` lies in `folder`. */
static bool is_alike_below(const struct denial *denial, const struct denial *model, const char *folder)
{
        return denial->kind == model->kind && !denial->needs_thought && !model->needs_thought &&
               grants_path(&model->remedy) && is_option(&denial->remedy, model->remedy.option) &&
               path_below(denial->remedy.value, folder);
}

static void absorb(struct denial *group, const struct denial *member)
{
        group->count = (group->count ?: 1) + (member->count ?: 1);
        group->is_only_looked &= member->is_only_looked;
}

/* A folder that was only looked at is dropped in favour of what was sought in it. Any other folder takes in
 * the denials below it. */
static void merge_nested(denial_list *denials)
{
        size_t kept = 0;

        list_sort(denials, compare_denials);
        for (size_t i = 0; i < denials->count; i++) {
                struct denial next = denials->items[i], *last = kept ? &denials->items[kept - 1] : NULL;
                bool has_same_remedy = last && last->kind == next.kind && compare_remedies(last, &next) == 0;
                bool is_nested = last && !has_same_remedy && is_alike_below(&next, last, last->remedy.value);

                if (has_same_remedy && same(denials->items[i - 1].name, next.name))
                        continue;
                if (is_nested && last->is_only_looked)
                        *last = next;
                else if (has_same_remedy || is_nested)
                        absorb(last, &next);
                else
                        denials->items[kept++] = next;
        }
        denials->count = kept;
}

static size_t depth_of(const char *path)
{
        size_t depth = 0;

        for (; (path = strchr(path, '/')); path++)
                depth++;
        return depth;
}

/* The remedy for the folder that lies `depth` levels below the root, on the way to the remedy's path. */
static struct remedy widened(struct arena *arena, struct remedy remedy, size_t depth)
{
        for (size_t level = depth_of(remedy.value); level > depth; level--) {
                remedy.value = path_parent(arena, remedy.value);
                if (remedy.target && strchr(remedy.target, '/'))
                        remedy.target = arena_copy(
                                arena, (struct bytes){ remedy.target, (size_t)(strrchr(remedy.target, '/') -
                                                                               remedy.target) });
        }
        return remedy;
}

static bool may_stand_for_crowd(const struct inquiry *inquiry, const struct remedy *remedy)
{
        const char *workspace = inquiry->plan->workspace,
                   *below = workspace ? path_below(workspace, remedy->value) : NULL;
        bool is_whole_own_folder = remedy->target && depth_of(remedy->target) < 2;

        return !is_too_broad(inquiry, remedy->value) && !(below && *below) && !is_whole_own_folder;
}

/* The list is sorted, so the grants in one folder follow each other. */
static void merge_crowds_at(struct inquiry *inquiry, size_t depth)
{
        denial_list *denials = &inquiry->denials;
        size_t kept = 0;

        for (size_t first = 0, end; first < denials->count; first = end) {
                struct denial group = denials->items[first];

                end = first + 1;
                if (grants_path(&group.remedy) && !group.needs_thought &&
                    depth_of(group.remedy.value) > depth) {
                        group.remedy = widened(inquiry->arena, group.remedy, depth);
                        for (; end < denials->count &&
                               is_alike_below(&denials->items[end], &group, group.remedy.value);
                             end++)
                                absorb(&group, &denials->items[end]);
                }
                if (end - first >= CROWD && may_stand_for_crowd(inquiry, &group.remedy)) {
                        denials->items[kept++] = group;
                        continue;
                }
                while (first < end)
                        denials->items[kept++] = denials->items[first++];
        }
        denials->count = kept;
}

static void merge_crowds(struct inquiry *inquiry)
{
        size_t deepest = 0;

        list_each (denial, &inquiry->denials)
                if (grants_path(&denial->remedy))
                        deepest = MAX(deepest, depth_of(denial->remedy.value));
        while (deepest-- > 1)
                merge_crowds_at(inquiry, deepest);
}

static bool is_covered_by_write(const string_list *sorted_writes, struct arena *arena, const char *path)
{
        for (; sorted_writes->count && *path && !same(path, "/"); path = path_parent(arena, path))
                if (sorted_has(sorted_writes, path))
                        return true;
        return false;
}

/* The name of the folder in the worker's home that holds the path, such as ".npm". */
static const char *own_cache_of(struct arena *arena, const char *below_private)
{
        const char *name = after(below_private, "/home/");

        return name ? arena_copy(arena, (struct bytes){ name, strcspn(name, "/") }) : "";
}

static string_list filled_caches(const struct inquiry *inquiry)
{
        string_list caches = { 0 };

        list_each (sighting, &inquiry->sightings) {
                const char *below = path_below(sighting->text, SANDBOX_PRIVATE_DIRECTORY);

                if (below && sighting->deed == DEED_CREATE && after(below, "/home/"))
                        list_add(inquiry->arena, &caches, own_cache_of(inquiry->arena, below));
        }
        list_sort_unique(&caches);
        return caches;
}

/* A worker that can download fills its own caches, and a read-only volume in one would be in its way. A file
 * of settings directly in such a folder does no harm. */
static bool is_in_way_of_downloads(struct arena *arena, const struct remedy *remedy,
                                   const string_list *caches)
{
        const char *below = remedy->target ? after(remedy->target, WORKER_PLACEHOLDER) : NULL;
        struct stat status;

        if (!below || !list_has(caches, own_cache_of(arena, below)))
                return false;
        return depth_of(below) > depth_of("/home/.m2/settings.xml") ||
               (stat(remedy->value, &status) == 0 && S_ISDIR(status.st_mode));
}

static void drop_needless(struct inquiry *inquiry)
{
        bool may_download = inquiry->plan->host_network || inquiry->plan->network.setup.resolves;
        string_list writes = { 0 };
        size_t kept = 0;

        list_each (denial, &inquiry->denials) {
                may_download |= is_option(&denial->remedy, "allow-host");
                if (is_option(&denial->remedy, "write") && !denial->needs_thought)
                        list_add(inquiry->arena, &writes, denial->remedy.value);
        }
        list_sort_unique(&writes);
        string_list caches = may_download ? filled_caches(inquiry) : (string_list){ 0 };
        list_each (denial, &inquiry->denials) {
                /* The nearest grant decides, so a --read there would take back part of the --write. */
                bool is_written = is_option(&denial->remedy, "read") && denial->kind == DENIED_MISSING &&
                                  is_covered_by_write(&writes, inquiry->arena, denial->remedy.value);

                if (!is_written && !is_in_way_of_downloads(inquiry->arena, &denial->remedy, &caches))
                        inquiry->denials.items[kept++] = *denial;
        }
        inquiry->denials.count = kept;
}

static void withhold(struct denial *denial, const char *note)
{
        denial->needs_thought = true;
        denial->note = note;
}

static void judge_reach(const struct inquiry *inquiry, struct denial *denial)
{
        const char *path = denial->remedy.value;

        if (!grants_path(&denial->remedy) || denial->needs_thought)
                return;
        const char *canonical = path_canonical(inquiry->arena, path) ?: path;
        if (is_too_broad(inquiry, path) || is_too_broad(inquiry, canonical))
                withhold(denial, "that folder holds much else");
        else if (is_option(&denial->remedy, "write") &&
                 (is_obeyed_on_host(inquiry, path) || is_obeyed_on_host(inquiry, canonical)))
                withhold(denial, "programs outside the sandbox run or obey what is there");
}

/* A workspace has its default masks, and what is shown already gives nothing new to read. */
static void mask_credentials(const struct inquiry *inquiry, struct denial *denial)
{
        struct remedy *remedy = &denial->remedy;
        struct stat status;

        if (!grants_path(remedy) || denial->needs_thought || is_option(remedy, "workspace") ||
            access_shows(&inquiry->plan->access, remedy->value) || stat(remedy->value, &status) < 0 ||
            !S_ISDIR(status.st_mode) || find_credentials(inquiry, remedy->value, &remedy->masks))
                return;
        remedy->masks.count = 0;
        withhold(denial, "that folder holds many credentials, or is too large to search for them");
}

void group_denials(struct inquiry *inquiry)
{
        list_each (denial, &inquiry->denials)
                judge_reach(inquiry, denial);
        merge_nested(&inquiry->denials);
        merge_crowds(inquiry);
        list_each (denial, &inquiry->denials) {
                judge_reach(inquiry, denial);
                mask_credentials(inquiry, denial);
        }
        drop_needless(inquiry);
        list_sort(&inquiry->denials, compare_denials);
}
