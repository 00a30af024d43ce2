/* The folders in which Cloche keeps its own state. No sandbox shows them, so all such state must go here. */
#pragma once

#include "base/arena.h"

#define PRIVATE_PLACE_PREFIX "cloche-private-"
#define USUAL_PRIVATE_ROOT "/tmp"

/* CLOCHE_HOME or its default, for what lasts, such as images. It may be relative. NULL if no variable says
 * where. */
const char *place_for_data(struct arena *arena);

/* $XDG_CONFIG_HOME/cloche/presets or its default. NULL if no variable says where. */
const char *place_for_presets(struct arena *arena);

/* $XDG_RUNTIME_DIR/cloche or /tmp/cloche-UID, for what a restart may lose: sockets and caches. */
const char *place_for_runtime(struct arena *arena);

/* Opens that folder with O_PATH, or returns -1 with errno set. Anybody can make a name in /tmp, so one that
 * is a link, is another user's or is open to others gives ENOTDIR or EPERM. */
int place_open_runtime(struct arena *arena, bool create);

/* $TMPDIR, or /tmp. It may be relative. */
const char *temporary_folder(void);

/* The folder in `root` for private directories on disk. The last launch to use it
 * removes it, if nothing else is in it. */
const char *place_for_private(struct arena *arena, const char *root);

/* Makes a directory in that folder, and the folder if need be. Fails as place_open_runtime does. */
int place_add_private(const char *place, const char *name);

/* Other places that the data and runtime folders may have, for a launch of the same user that lacks the
 * variables or has their usual values. */
string_list other_places(struct arena *arena);

/* As `mkdir -p`, with mode 0700 whatever the umask. Returns 0, or -1 with errno set. */
int make_private_directories(struct arena *arena, const char *path);
