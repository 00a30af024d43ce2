#include "plan/tools/libraries.h"

#include <elf.h>
#include <limits.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "base/words.h"

enum {
        MOST_SEGMENTS = 64,
        MOST_DYNAMIC_ENTRIES = 512,
        LONGEST_RUN_PATH = 64 * 1024,
        MOST_LIBRARIES = 1000,
        MOST_PROBES = 100000,
};

struct object {
        int file;
        Elf64_Phdr segments[MOST_SEGMENTS];
        size_t segment_count;
};

/* What an object asks of the loader. */
struct needs {
        string_list names, folders;
        const char *loader;
        bool passes_folders_on; /* DT_RPATH also holds for the libraries' own needs, and DT_RUNPATH does not
                                 */
};

struct closure {
        struct arena *arena;
        string_list paths, names;
        size_t probes;
};

static void object_release(struct object *object)
{
        close_fd(&object->file);
}

static bool object_open(struct object *object, struct arena *arena, const char *path)
{
        Elf64_Ehdr header;

        object->file = open_regular(arena, path, &(struct stat){ 0 });
        if (object->file < 0 || pread(object->file, &header, sizeof header, 0) != sizeof header ||
            memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
            (header.e_type != ET_DYN && header.e_type != ET_EXEC) || header.e_phnum > MOST_SEGMENTS)
                return false;
        size_t size = (object->segment_count = header.e_phnum) * sizeof(Elf64_Phdr);
        return pread(object->file, object->segments, size, (off_t)header.e_phoff) == (ssize_t)size;
}

static const Elf64_Phdr *find_segment(const struct object *object, uint32_t type)
{
        for (size_t i = 0; i < object->segment_count; i++)
                if (object->segments[i].p_type == type)
                        return &object->segments[i];
        return NULL;
}

static uint64_t offset_of(const struct object *object, uint64_t address)
{
        for (const Elf64_Phdr *part = object->segments; part < object->segments + object->segment_count;
             part++)
                if (part->p_type == PT_LOAD && address - part->p_vaddr < part->p_filesz)
                        return part->p_offset + (address - part->p_vaddr);
        return 0;
}

static const char *read_text(const struct object *object, struct arena *arena, uint64_t offset, size_t limit)
{
        scoped_free char *text = malloc(limit);
        ssize_t size = text ? pread(object->file, text, limit, (off_t)offset) : 0;

        arena->exhausted |= !text;
        return size > 0 ? arena_copy(arena, (struct bytes){ text, strnlen(text, (size_t)size) }) : "";
}

static string_list folders_of(struct arena *arena, const char *run_path, const char *origin)
{
        string_list entries = split_words(arena, run_path, ":"), folders = { 0 };

        list_each (entry, &entries) {
                const char *rest = after(*entry, "$ORIGIN") ?: after(*entry, "${ORIGIN}");

                if (rest || **entry == '/')
                        list_add(arena, &folders, rest ? arena_format(arena, "%s%s", origin, rest) : *entry);
        }
        return folders;
}

static struct needs read_needs(const struct object *object, struct arena *arena, const char *origin)
{
        const Elf64_Phdr *loader = find_segment(object, PT_INTERP),
                         *dynamic = find_segment(object, PT_DYNAMIC);
        struct needs needs = { .loader = loader ? read_text(object, arena, loader->p_offset, PATH_MAX) : "" };
        Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
        ssize_t size = dynamic ? pread(object->file, entries, sizeof entries, (off_t)dynamic->p_offset) : 0;
        size_t count = 0;
        uint64_t texts = 0;

        for (; (ssize_t)((count + 1) * sizeof *entries) <= size && entries[count].d_tag != DT_NULL; count++)
                if (entries[count].d_tag == DT_STRTAB)
                        texts = offset_of(object, entries[count].d_un.d_ptr);
        for (const Elf64_Dyn *entry = entries; texts && entry < entries + count; entry++) {
                uint64_t text = texts + entry->d_un.d_val;

                if (entry->d_tag == DT_NEEDED)
                        list_add(arena, &needs.names, read_text(object, arena, text, NAME_MAX));
                if ((entry->d_tag == DT_RUNPATH || entry->d_tag == DT_RPATH) && !needs.folders.count) {
                        needs.folders =
                                folders_of(arena, read_text(object, arena, text, LONGEST_RUN_PATH), origin);
                        needs.passes_folders_on = entry->d_tag == DT_RPATH;
                }
        }
        return needs;
}

static bool is_the_systems(const char *path)
{
        return (path_below(path, "/usr") || after(path, "/lib/") || after(path, "/lib64/")) &&
               !strstr(path, "/../");
}

static bool follow(struct closure *closure, const char *path, const string_list *inherited);

/* The loader takes each name once, from the first folder that has it. */
static void find_library(struct closure *closure, const char *name, const string_list *folders,
                         const string_list *passed_on)
{
        if ((!folders->count && *name != '/') || closure->names.count >= MOST_LIBRARIES ||
            list_has(&closure->names, name))
                return;
        list_add(closure->arena, &closure->names, name);
        for (size_t i = 0; i < (*name == '/' ? 1 : folders->count) && closure->probes++ < MOST_PROBES; i++) {
                const char *path = *name == '/' ? name : path_join(closure->arena, folders->items[i], name);

                if (is_the_systems(path) ? access(path, F_OK) == 0 : follow(closure, path, passed_on))
                        return;
        }
}

static bool read_object(struct arena *arena, const char *path, struct needs *needs)
{
        scoped(object_release) struct object object = { .file = -1 };

        if (!object_open(&object, arena, path))
                return false;
        *needs = read_needs(&object, arena, path_parent(arena, path));
        return true;
}

/* Adds the object at `path` and all that it needs. Returns false if there is no object. */
static bool follow(struct closure *closure, const char *path, const string_list *inherited)
{
        struct needs needs;

        if (!read_object(closure->arena, path, &needs))
                return false;
        list_add(closure->arena, &closure->paths, path);
        list_each (folder, inherited)
                if (needs.folders.count < MOST_LIBRARIES)
                        list_add(closure->arena, &needs.folders, *folder);
        if (*needs.loader == '/' && !is_the_systems(needs.loader))
                find_library(closure, needs.loader, inherited, inherited);
        list_each (name, &needs.names)
                find_library(closure, *name, &needs.folders,
                             needs.passes_folders_on ? &needs.folders : inherited);
        return true;
}

string_list own_libraries(struct arena *arena, const char *program)
{
        struct closure closure = { .arena = arena };

        if (is_the_systems(program) || !follow(&closure, program, &(string_list){ 0 }) ||
            !closure.paths.count)
                return (string_list){ 0 };
        /* The first is the program. */
        return (string_list){ closure.paths.items + 1, closure.paths.count - 1, closure.paths.count - 1 };
}
