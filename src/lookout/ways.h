/* Watches the folders that lead to a file, also where they lie outside any survey or do not exist yet. */
#pragma once

#include "lookout/sentry.h"

/* The same path with a canonical folder, as far as that exists. */
const char *locate_entry(struct arena *arena, const char *path);

/* Notes the way to a folder from the nearest of it and its parents that exists. */
void ways_add(struct sentry *sentry, const char *folder);

/* Notes the way to each link that `path` leads through, and to where it ends. */
void ways_follow_links(struct sentry *sentry, const char *path);

/* The paths that have led through `path` or to it. They are forgotten until they are followed again. */
string_list ways_take_linked(struct sentry *sentry, const char *path);

/* Watches and reads the folders at which new ways start. Their files may add more ways, and since a workspace
 * can chain any number of links, those wait for the next call. */
void ways_watch(struct sentry *sentry);
