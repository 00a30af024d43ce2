/* An output folder that appears whole or not at all. It is filled under a hidden name beside its place. */
#pragma once

#include "base/arena.h"

struct folder {
        const char *place;   /* as the user named it */
        const char *staging; /* canonical; NULL until it exists, and again once it has appeared */
        const char *claim_path;
        int parent, fd;
        int claim; /* locked while this run lives */
};

#define NO_FOLDER ((struct folder){ .parent = -1, .fd = -1, .claim = -1 })

/* Refuses a place that is taken or cannot be written. */
int folder_check(struct arena *arena, const char *place, cloche_error *error);

int folder_begin(struct folder *folder, struct arena *arena, const char *place, cloche_error *error);

/* Makes an empty directory in it, in place of whatever had that name. */
int folder_add(const struct folder *folder, const char *name, cloche_error *error);

int folder_publish(struct folder *folder, cloche_error *error);

/* Removes it unless it has appeared. */
void folder_release(struct folder *folder);
