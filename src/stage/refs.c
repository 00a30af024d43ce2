#include "stage/refs.h"

#include "base/file.h"
#include "base/span.h"

#define HEX "0123456789abcdef"
#define PACKED_LIMIT (1024 * MIB)

enum {
        LONGEST_REF = 1024,
};

static bool is_valid_name(const char *name)
{
        static const char *const forbidden[] = { "..", "/.", "//", "@{", ".lock/" };

        for (const char *at = name; *at; at++)
                if ((unsigned char)*at <= ' ' || strchr("\x7f~^:?*[\\", *at))
                        return false;
        for (size_t i = 0; i < COUNT(forbidden); i++)
                if (strstr(name, forbidden[i]))
                        return false;
        return !ends_with(name, "/") && !ends_with(name, ".") && !ends_with(name, ".lock") &&
               strlen(name) < LONGEST_REF;
}

/* Whether a stage carries this ref. A worker must not say what a remote has, nor replace the objects that the
 * host's git shows. */
static bool ref_is_carried(const char *name)
{
        return same(name, "HEAD") || same(name, STASH_REF) ||
               ((after(name, "refs/heads/") || after(name, "refs/tags/") || after(name, "refs/notes/")) &&
                is_valid_name(name));
}

static const char *checked_value(const char *value)
{
        const char *target = after(value, SYMBOLIC_REF);
        size_t digits = strspn(value, HEX);
        bool is_valid = target ? after(target, "refs/") && ref_is_carried(target)
                               : !value[digits] && (digits == 40 || digits == 64);

        return is_valid ? value : BROKEN_REF;
}

struct reader {
        struct overlay *overlay;
        struct arena *arena;
        const char *folder;
        bool as_worker;
        ref_list *refs;
};

/* Leaves `content` without data if no file is there. Anything but a regular file reads as nonsense. */
static int read_entry(struct reader *reader, const char *name, size_t limit, struct buffer *content,
                      cloche_error *error)
{
        const char *path = tree_join(reader->arena, reader->folder, name);
        struct tree *tree = &reader->overlay->lower;
        struct facts facts = { 0 };

        if (reader->as_worker)
                TRY(overlay_find(reader->overlay, path, &tree, error));
        if (tree)
                TRY(facts_of(tree, path, &facts, error));
        if (!facts.mode || S_ISDIR(facts.mode))
                return 0;
        if (S_ISREG(facts.mode) && facts.size <= limit)
                return tree_read(tree, path, limit, content, error);
        buffer_format(content, BROKEN_REF);
        return buffer_check(content, error);
}

static int read_loose(struct reader *reader, const char *name, cloche_error *error)
{
        scoped_buffer struct buffer content = { 0 };

        if (ref_is_carried(name))
                TRY(read_entry(reader, name, 2 * LONGEST_REF, &content, error));
        if (content.data) {
                const char *value = arena_copy(reader->arena, bytes_trim(buffer_bytes(&content)));

                list_add(reader->arena, reader->refs, (struct ref){ name, checked_value(value), false });
        }
        return 0;
}

static int read_packed(struct reader *reader, cloche_error *error)
{
        scoped_buffer struct buffer content = { 0 };

        TRY(read_entry(reader, PACKED_REFS, PACKED_LIMIT, &content, error));
        struct bytes text = buffer_bytes(&content);
        for (const char *line = text.data, *end = line + text.size, *next; line < end; line = next + 1) {
                next = memchr(line, '\n', (size_t)(end - line)) ?: end;
                const char *space = memchr(line, ' ', (size_t)(next - line));
                const char *name =
                        space && *line != '#' ? arena_copy(reader->arena, between(space + 1, next)) : "";

                if (after(name, "refs/") && ref_is_carried(name))
                        list_add(reader->arena, reader->refs,
                                 (struct ref){ name,
                                               checked_value(arena_copy(reader->arena, between(line, space))),
                                               true });
        }
        return 0;
}

/* This uses a tree of its own, since the overlay's may hold a list already. */
static int list_loose(struct reader *reader, struct tree *tree, string_list *names, cloche_error *error)
{
        static const char *const folders[] = { "refs/heads", "refs/tags", "refs/notes" };
        struct tree listing = { .arena = tree->arena, .path = tree->path, .root = tree->root };
        size_t skipped = *reader->folder ? strlen(reader->folder) + 1 : 0;
        struct facts facts;

        for (size_t i = 0; i < COUNT(folders); i++) {
                const char *folder = tree_join(reader->arena, reader->folder, folders[i]);

                TRY(facts_of(tree, folder, &facts, error));
                if (S_ISDIR(facts.mode))
                        TRY(tree_list(&listing, folder, error));
        }
        list_each (entry, &listing.entries)
                list_add(reader->arena, names, entry->path + skipped);
        return 0;
}

/* A loose ref comes before a packed one, and wins. */
static int compare_refs(const void *a, const void *b)
{
        const struct ref *left = a, *right = b;

        return strcmp(left->name, right->name) ?: left->is_packed - right->is_packed;
}

static int read_refs(struct reader reader, cloche_error *error)
{
        ref_list *refs = reader.refs;
        string_list names = { 0 };
        size_t kept = 0;

        *refs = (ref_list){ 0 };
        list_add(reader.arena, &names, "HEAD");
        list_add(reader.arena, &names, STASH_REF);
        TRY(list_loose(&reader, &reader.overlay->lower, &names, error));
        if (reader.as_worker)
                TRY(list_loose(&reader, &reader.overlay->upper, &names, error));
        list_sort_unique(&names);
        /* In git's own order, so that a ref that is being packed is not missed. */
        list_each (name, &names)
                TRY(read_loose(&reader, *name, error));
        TRY(read_packed(&reader, error));
        list_sort(refs, compare_refs);
        list_each (ref, refs)
                if (!kept || !same(refs->items[kept - 1].name, ref->name))
                        refs->items[kept++] = *ref;
        refs->count = kept;
        return arena_check(reader.arena, 0, error);
}

int refs_of_host(struct overlay *overlay, const char *folder, ref_list *refs, cloche_error *error)
{
        return read_refs((struct reader){ overlay, overlay->lower.arena, folder, false, refs }, error);
}

int refs_of_stage(struct overlay *overlay, const char *folder, ref_list *refs, cloche_error *error)
{
        return read_refs((struct reader){ overlay, overlay->lower.arena, folder, true, refs }, error);
}

const struct ref *ref_find(const ref_list *refs, const char *name)
{
        return refs->count ? bsearch(&name, refs->items, refs->count, sizeof *refs->items, compare_strings)
                           : NULL;
}

const char *ref_value(const ref_list *refs, const char *name)
{
        const struct ref *ref = ref_find(refs, name);

        return ref ? ref->value : "";
}

string_list ref_names(struct arena *arena, const ref_list *const lists[])
{
        string_list names = { 0 };

        for (; *lists; lists++)
                list_each (ref, *lists)
                        list_add(arena, &names, ref->name);
        list_sort_unique(&names);
        return names;
}
