#include "plan/survey/census.h"

/* Each folder is written as this, its path with a NUL, and its marks. */
struct heading {
        uint64_t inode;
        int64_t changed;
        uint32_t path_size, marks_size;
};

/* FNV-1a. It is part of a stage's format. */
static uint32_t mark_of(const char *name)
{
        uint32_t mark = UINT32_C(0x811c9dc5);

        for (; *name; name++)
                mark = (mark ^ (unsigned char)*name) * UINT32_C(0x01000193);
        return mark;
}

static int compare_marks(const void *a, const void *b)
{
        return memcmp(a, b, sizeof(uint32_t));
}

void census_add_mark(struct buffer *marks, const char *name)
{
        buffer_append(marks, &(uint32_t){ mark_of(name) }, sizeof(uint32_t));
}

void census_sort_marks(struct buffer *marks)
{
        if (marks->size)
                qsort(marks->data, marks->size / sizeof(uint32_t), sizeof(uint32_t), compare_marks);
}

size_t census_folder_size(struct census_folder folder)
{
        return sizeof(struct heading) + strlen(folder.path) + 1 + folder.marks.size;
}

char *census_write_folder(char *room, struct census_folder folder)
{
        const struct heading heading = { .inode = folder.inode,
                                         .changed = folder.changed,
                                         .path_size = (uint32_t)strlen(folder.path) + 1,
                                         .marks_size = (uint32_t)folder.marks.size };

        room = mempcpy(room, &heading, sizeof heading);
        room = mempcpy(room, folder.path, heading.path_size);
        return mempcpy(room, folder.marks.data, heading.marks_size);
}

census census_read(struct arena *arena, struct bytes text)
{
        census folders = { 0 };

        for (struct heading heading; text.size >= sizeof heading;) {
                memcpy(&heading, text.data, sizeof heading);

                const char *path = text.data + sizeof heading;
                const size_t size = sizeof heading + (size_t)heading.path_size + heading.marks_size;
                if (size > text.size || !heading.path_size || path[heading.path_size - 1])
                        break;
                list_add(arena, &folders,
                         { path,
                           heading.inode,
                           heading.changed,
                           { path + heading.path_size, heading.marks_size } });
                text = (struct bytes){ text.data + size, text.size - size };
        }
        list_sort(&folders, compare_strings);
        return folders;
}

const struct census_folder *census_find(const census *folders, const char *path)
{
        return folders->count ? bsearch(&path, folders->items, folders->count, sizeof *folders->items,
                                        compare_strings)
                              : NULL;
}

bool census_may_have(const struct census_folder *folder, const char *name)
{
        const uint32_t mark = mark_of(name);

        return bsearch(&mark, folder->marks.data, folder->marks.size / sizeof mark, sizeof mark,
                       compare_marks);
}
