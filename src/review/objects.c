#include "review/objects.h"

#include <git2.h>
#include <git2/sys/repository.h>
#include <search.h>
#include <sys/resource.h>
#include <zlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/words.h"
#include "plan/git/config.h"

#define GITLINK_MODE 0160000

DEFINE_SCOPED(git_object *, git_object_free)
DEFINE_SCOPED(git_odb_object *, git_odb_object_free)

struct visit {
        git_oid name;
        git_object_t type;
        bool is_expanded;
        const char *subject;
};

struct gathering {
        struct review *review;
        struct history *history;
        git_odb *host;
        git_repository *staged;
        bool is_partial; /* a clone that fetches files when it needs them */
        void *seen;
        LIST(struct visit) stack;
};

static int fail_in_libgit2(cloche_error *error)
{
        return fail_as(error, CLOCHE_ERROR_SYSTEM, "libgit2: %s",
                       git_error_last() ? git_error_last()->message : "failed");
}

int start_libgit2(cloche_error *error)
{
        static bool is_started;

        if (!is_started && git_libgit2_init() < 0)
                return fail_in_libgit2(error);
        is_started = true;
        return 0;
}

/* An object can claim any size, and deltas can form a circle. */
static void limit_memory(void)
{
#ifndef __SANITIZE_ADDRESS__
        struct rlimit limit;
        rlim_t half = (rlim_t)sysconf(_SC_PHYS_PAGES) * (rlim_t)sysconf(_SC_PAGESIZE) / 2;

        if (getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur > half)
                setrlimit(RLIMIT_DATA, &(struct rlimit){ half, limit.rlim_max });
#endif
}

/* Each source of objects is added by itself, since opening the folder would follow the worker's list of
 * alternates. */
static int open_staged(struct gathering *gathering, cloche_error *error)
{
        struct history *history = gathering->history;
        const struct overlay *overlay = &history->object_area->overlay;
        struct arena *arena = gathering->review->arena;
        git_odb_backend *source;

        if (git_odb_new(&history->staged_objects) < 0 ||
            git_odb_backend_loose(&source, path_join(arena, overlay->upper.path, history->object_folder), -1,
                                  0, 0, 0) < 0 ||
            git_odb_add_backend(history->staged_objects, source, 1) < 0 ||
            git_repository_wrap_odb(&gathering->staged, history->staged_objects) < 0)
                return fail_in_libgit2(error);
        list_each (pair, &overlay->pairs) {
                bool is_inside = tree_holds(history->object_folder, pair->path);

                if ((is_inside || tree_holds(pair->path, history->object_folder)) && pair->type &&
                    !S_ISDIR(pair->type) && !S_ISREG(pair->type))
                        history->hold = "a link or a special file lies among its objects";
        }
        list_each (pair, &overlay->pairs)
                if (!history->hold && S_ISREG(pair->type) && ends_with(pair->path, ".idx") &&
                    tree_holds(history->object_folder, pair->path) &&
                    git_odb_backend_one_pack(&source, path_join(arena, overlay->upper.path, pair->path)) ==
                            0 &&
                    git_odb_add_backend(history->staged_objects, source, 2) < 0)
                        return fail_in_libgit2(error);
        return 0;
}

static void need(struct gathering *gathering, const git_oid *name, git_object_t type)
{
        list_add(gathering->review->arena, &gathering->stack, (struct visit){ .name = *name, .type = type });
}

static void need_hex(struct gathering *gathering, const char *hex, git_object_t type)
{
        git_oid name;

        if (strnlen(hex, GIT_OID_HEXSZ) == GIT_OID_HEXSZ && git_oid_fromstr(&name, hex) == 0)
                need(gathering, &name, type);
        else
                gathering->history->hold = "it names an object wrongly";
}

static void need_entries(struct gathering *gathering, const git_tree *tree)
{
        for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
                const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
                const char *name = git_tree_entry_name(entry);

                if (strcasecmp(name, ".git") == 0 || same(name, "..") || same(name, ".") || strchr(name, '/'))
                        gathering->history->hold = "a commit has a path that git would not write";
                if (git_tree_entry_type(entry) != GIT_OBJECT_COMMIT)
                        need(gathering, git_tree_entry_id(entry), git_tree_entry_type(entry));
        }
}

static void expand(struct gathering *gathering, struct visit visit, git_object *object)
{
        git_object_t type = git_object_type(object);
        git_commit *commit = (git_commit *)object;

        visit.is_expanded = true;
        if (type == GIT_OBJECT_COMMIT)
                visit.subject =
                        arena_format(gathering->review->arena, "%.200s", git_commit_summary(commit) ?: "");
        list_add(gathering->review->arena, &gathering->stack, visit);
        if (type == GIT_OBJECT_COMMIT) {
                need(gathering, git_commit_tree_id(commit), GIT_OBJECT_TREE);
                for (unsigned i = 0; i < git_commit_parentcount(commit); i++)
                        need(gathering, git_commit_parent_id(commit, i), GIT_OBJECT_COMMIT);
        } else if (type == GIT_OBJECT_TREE) {
                need_entries(gathering, (git_tree *)object);
        } else if (type == GIT_OBJECT_TAG) {
                need(gathering, git_tag_target_id((git_tag *)object), git_tag_target_type((git_tag *)object));
        }
}

static int compare_names(const void *a, const void *b)
{
        return git_oid_cmp(a, b);
}

/* Returns the type of an object of the stage's that was met before, or GIT_OBJECT_INVALID. */
static git_object_t recall(struct gathering *gathering, const git_oid *name)
{
        struct visit **seen = tfind(name, &gathering->seen, compare_names);

        return seen ? (*seen)->type : GIT_OBJECT_INVALID;
}

static void remember(struct gathering *gathering, const git_object *object)
{
        struct arena *arena = gathering->review->arena;
        struct visit *seen = arena_allocate(arena, sizeof *seen);

        if (seen)
                *seen = (struct visit){ .name = *git_object_id(object), .type = git_object_type(object) };
        if (seen && !tsearch(seen, &gathering->seen, compare_names))
                arena->exhausted = true;
}

/* The type of the host's files and folders is taken on trust: there may be very many. */
static git_object_t type_on_host(struct gathering *gathering, const struct visit *visit)
{
        git_object_t type = visit->type;
        size_t size;

        if (!git_odb_exists_ext(gathering->host, &visit->name, GIT_ODB_LOOKUP_NO_REFRESH))
                return GIT_OBJECT_INVALID;
        if (type != GIT_OBJECT_BLOB && type != GIT_OBJECT_TREE &&
            git_odb_read_header(&size, &type, gathering->host, &visit->name) < 0)
                return GIT_OBJECT_INVALID;
        return type;
}

static void visit_object(struct gathering *gathering, struct visit visit)
{
        scoped(git_object_free_pointer) git_object *object = NULL;
        git_object_t type = recall(gathering, &visit.name);

        if (type == GIT_OBJECT_INVALID)
                type = type_on_host(gathering, &visit);
        if (type == GIT_OBJECT_INVALID) {
                int result = git_object_lookup(&object, gathering->staged, &visit.name, GIT_OBJECT_ANY);

                if (result == GIT_ENOTFOUND && gathering->is_partial &&
                    (visit.type == GIT_OBJECT_BLOB || visit.type == GIT_OBJECT_TREE))
                        return;
                if (result == 0) {
                        type = git_object_type(object);
                        remember(gathering, object);
                        expand(gathering, visit, object);
                }
        }
        if (type == GIT_OBJECT_INVALID || (visit.type != GIT_OBJECT_ANY && type != visit.type))
                gathering->history->hold =
                        arena_format(gathering->review->arena, "its object %s is missing, damaged or forged",
                                     git_oid_tostr_s(&visit.name));
}

static void need_roots(struct gathering *gathering)
{
        const struct history *history = gathering->history;
        string_list stashes = split_words(gathering->review->arena, history->stash_log ?: "", "\n");
        git_oid name;

        list_each (ref, &history->refs)
                if (*ref->new && !after(ref->new, SYMBOLIC_REF))
                        need_hex(gathering, ref->new,
                                 after(ref->name, "refs/tags/") ? GIT_OBJECT_ANY : GIT_OBJECT_COMMIT);
        list_each (line, &stashes)
                need_hex(gathering, *line + GIT_OID_HEXSZ + 1, GIT_OBJECT_COMMIT);
        list_each (entry, &history->new_entries)
                if (entry->mode != GITLINK_MODE && git_oid_fromraw(&name, entry->hash) == 0)
                        need(gathering, &name, entry->mode == S_IFDIR ? GIT_OBJECT_TREE : GIT_OBJECT_BLOB);
}

static bool is_partial_clone(struct arena *arena, const char *repository)
{
        struct git_config config = git_config_read(arena, path_join(arena, repository, "config"));

        list_each (setting, &config.settings)
                if (same(setting->key, "promisor") || same(setting->key, "partialclone"))
                        return true;
        return false;
}

int objects_gather(struct review *review, struct history *history, cloche_error *error)
{
        const char *folder = overlay_path(&history->object_area->overlay, history->object_folder);
        struct gathering gathering = { review, history,
                                       .is_partial = is_partial_clone(review->arena,
                                                                      path_parent(review->arena, folder)) };

        TRY(start_libgit2(error));
        limit_memory();
        if (git_odb_open(&gathering.host, folder) < 0)
                return fail_in_libgit2(error);
        TRY(open_staged(&gathering, error));
        need_roots(&gathering);
        while (gathering.stack.count && !history->hold && !review->arena->exhausted) {
                struct visit visit = gathering.stack.items[--gathering.stack.count];
                struct object object = { .subject = visit.subject };

                memcpy(object.name, visit.name.id, GIT_OID_RAWSZ);
                if (visit.is_expanded)
                        list_add(review->arena, &history->objects, object);
                else
                        visit_object(&gathering, visit);
        }
        git_odb_free(gathering.host);
        return arena_check(review->arena, 0, error);
}

const char *loose_path(struct arena *arena, const struct history *history, const struct object *object)
{
        char hex[GIT_OID_HEXSZ + 1];

        text_hex(object->name, GIT_OID_RAWSZ, hex);
        return arena_format(arena, "%s/%.2s/%s", history->object_folder, hex, hex + 2);
}

static int write_object(const struct writer *writer, const struct history *history,
                        const struct object *object, cloche_error *error)
{
        scoped(git_odb_object_free_pointer) git_odb_object *read = NULL;
        scoped_buffer struct buffer plain = { 0 }, packed = { 0 };
        const char *path = loose_path(writer->tree->arena, history, object);
        struct facts there;
        git_oid name;

        /* A linked worktree's history may have brought it. */
        TRY(facts_of(writer->tree, path, &there, error));
        if (there.mode)
                return 0;
        if (git_oid_fromraw(&name, object->name) < 0 ||
            git_odb_read(&read, history->staged_objects, &name) < 0)
                return fail_in_libgit2(error);
        buffer_format(&plain, "%s %zu%c", git_object_type2string(git_odb_object_type(read)),
                      git_odb_object_size(read), '\0');
        buffer_append(&plain, git_odb_object_data(read), git_odb_object_size(read));
        TRY(buffer_check(&plain, error));
        TRY(deflate_bytes(buffer_bytes(&plain), &packed, error));
        return writer_put_for_git(writer, path, buffer_bytes(&packed),
                                  &(struct git_file){ .is_object = true }, error);
}

int deflate_bytes(struct bytes plain, struct buffer *packed, cloche_error *error)
{
        uLongf size = compressBound(plain.size);
        char *room = buffer_reserve(packed, size);

        if (!room ||
            compress2((Bytef *)room, &size, (const Bytef *)plain.data, plain.size, Z_BEST_SPEED) != Z_OK)
                return fail_memory(error);
        buffer_commit(packed, size);
        return 0;
}

int objects_write(const struct review *review, const struct history *history, cloche_error *error)
{
        list_each (object, &history->objects)
                TRY(write_object(&(struct writer){ &history->object_area->overlay.lower, review->temporary },
                                 history, object, error));
        return 0;
}
