/* The host can mount a file system, or a part of it, in several places. A path there has several names. */
#pragma once

#include "base/arena.h"

/* What the file system on `device` calls `inner` shows at `path`. */
struct mounted {
        const char *device, *inner, *path;
        size_t cover; /* the index of the one that lies on `path`; not for a mount */
};

typedef LIST(struct mounted) mounted_list;

/* The table is read at its first use, and only then. */
struct host_mounts {
        mounted_list all;
        bool is_read;
        const char *text; /* if not NULL, it is read in place of the kernel's */
};

const mounted_list *host_mounts_load(struct host_mounts *mounts, struct arena *arena);

/* Adds what each mount at or above a path calls that path. */
void find_origins(struct arena *arena, const mounted_list *mounts, const char *path, size_t cover,
                  mounted_list *origins);

/* By device and inner path. What lies in a folder comes right after it. */
int compare_origins(const void *left, const void *right);

/* Whether both paths lead to one file. The table alone cannot tell, since another mount may lie over either.
 */
bool is_twin(struct arena *arena, const char *original, const char *twin);

struct name_filter {
        bool (*admits)(void *context, const char *name); /* NULL admits all */
        void *context;
        bool with_parts; /* the mounts of what lies inside the path count too */
};

#define ALL_NAMES ((struct name_filter){ 0 })

/* The names of a path that is canonical as far as it exists. The path itself always comes first. */
string_list host_names(struct host_mounts *table, struct arena *arena, const char *path,
                       struct name_filter filter);
