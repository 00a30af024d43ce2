#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/buffer.h"

enum {
        BLOCK_SIZE = 16 * 1024,
};

struct arena_block {
        struct arena_block *next;
        size_t used, size;
        alignas(max_align_t) char data[];
};

struct arena_mapping {
        struct arena_mapping *next;
        void *start;
        size_t size;
};

void arena_release(struct arena *arena)
{
        for (struct arena_mapping *mapping = arena->mappings; mapping; mapping = mapping->next)
                munmap(mapping->start, mapping->size);
        for (struct arena_block *block = arena->blocks, *next; block; block = next) {
                next = block->next;
                explicit_bzero(block->data, block->used);
                free(block);
        }
        *arena = (struct arena){ 0 };
}

int arena_check(const struct arena *arena, int result, cloche_error *error)
{
        if (arena->trouble) {
                errno = arena->trouble;
                return fail_errno(error, "cannot look at the file system");
        }
        return arena->exhausted ? fail_memory(error) : result;
}

void *arena_allocate(struct arena *arena, size_t size)
{
        struct arena_block *block = arena->blocks;

        size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
        if (!block || block->size - block->used < size) {
                size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;

                block = malloc(sizeof *block + room);
                if (!block) {
                        arena->exhausted = true;
                        return NULL;
                }
                *block = (struct arena_block){ .next = arena->blocks, .size = room };
                arena->blocks = block;
        }
        block->used += size;
        arena->size += size;
        return memset(block->data + block->used - size, 0, size);
}

void *arena_map(struct arena *arena, size_t size)
{
        if (size <= BLOCK_SIZE)
                return arena_allocate(arena, size);

        struct arena_mapping *mapping = arena_allocate(arena, sizeof *mapping);
        if (!mapping)
                return NULL;
        void *start =
                mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (start == MAP_FAILED) {
                arena->exhausted = true;
                return NULL;
        }
        *mapping = (struct arena_mapping){ arena->mappings, start, size };
        arena->mappings = mapping;
        arena->size += size;
        return start;
}

const char *arena_copy(struct arena *arena, struct bytes text)
{
        char *copy = text.size ? arena_allocate(arena, text.size + 1) : NULL;

        return copy ? memcpy(copy, text.data, text.size) : "";
}

const char *arena_format(struct arena *arena, const char *format, ...)
{
        char short_text[256];
        va_list arguments;

        /* Formatting is slow, so a short text is made only once. */
        va_start(arguments, format);
        size_t size = (size_t)vsnprintf(short_text, sizeof short_text, format, arguments) + 1;
        va_end(arguments);

        const bool is_whole = size <= sizeof short_text;
        char *text = arena_allocate(arena, size);
        if (text && is_whole)
                memcpy(text, short_text, size);
        explicit_bzero(short_text, sizeof short_text);
        if (!text || is_whole)
                return text ? text : "";
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
        return text;
}

const char *arena_replace(struct arena *arena, const char *text, const char *part, const char *with)
{
        scoped_buffer struct buffer result = { 0 };

        if (!strstr(text, part))
                return text;
        for (const char *found; (found = strstr(text, part)); text = found + strlen(part))
                buffer_format(&result, "%.*s%s", (int)(found - text), text, with);
        buffer_format(&result, "%s", text);
        arena->exhausted |= result.exhausted;
        return arena_copy(arena, buffer_bytes(&result));
}

bool arena_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size)
{
        size_t larger = *capacity ? 2 * *capacity : 8;
        void *moved = arena_allocate(arena, larger * item_size), *old;

        if (!moved)
                return false;
        memcpy(&old, items, sizeof old);
        if (old)
                memcpy(moved, old, *capacity * item_size);
        memcpy(items, &moved, sizeof moved);
        *capacity = larger;
        return true;
}

int compare_strings(const void *a, const void *b)
{
        return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void list_sort_unique(string_list *list)
{
        size_t kept = 0;

        list_sort(list, compare_strings);
        list_each (item, list)
                if (!kept || !same(*item, list->items[kept - 1]))
                        list->items[kept++] = *item;
        list->count = kept;
}

bool list_has(const string_list *list, const char *text)
{
        list_each (item, list)
                if (same(*item, text))
                        return true;
        return false;
}

bool sorted_has(const string_list *sorted, const char *text)
{
        return sorted->count && bsearch(&text, sorted->items, sorted->count, sizeof text, compare_strings);
}
