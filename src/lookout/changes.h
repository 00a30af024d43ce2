/* Finds the files that are created or changed in a tree of folders, with inotify. What the kernel will not
 * watch is looked at whenever changes_poll is called. A failure is remembered in `round`. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "plan/survey/census.h"

struct changes {
        struct arena *round; /* for what lasts only until the caller waits again */
        void *context;
        bool (*enters)(void *context, const char *folder);
        /* Such a folder's own watch tells of each write, so that its many files need none. */
        bool (*has_reflogs)(void *context, const char *folder);
        /* What the plan's survey found there, or NULL. */
        const struct census_folder *(*listed)(void *context, const char *folder);
        /* A file or folder that may be new or changed, or a watched one that may be gone. `enters` is asked
         * afterwards. */
        void (*found)(void *context, const char *path);
        /* A name that has left a watched folder. For a polled folder, `found` gets the folder. */
        void (*went)(void *context, const char *path);
        int end; /* a long search gives up once this is readable */

        int events;             /* to wait on; -1 if the kernel has none left */
        int seat;               /* see take_seat; -1 for none */
        uint64_t allowed;       /* the number of watches */
        json_t *folders;        /* each one's path, by the number of its watch */
        json_t *files;          /* the same, but with a set of paths, since links may lead to one file */
        json_t *folder_watches; /* the reverse of `folders` */
        json_t *unwatched;      /* the status of each path that has no watch */
        bool has_lost_events;
};

void changes_open(struct changes *changes);
void changes_release(struct changes *changes);

/* Watches a folder, and reads it unless it is as it was listed. Goes on to the folders in it that were not
 * listed. */
void changes_catch_up(struct changes *changes, const char *folder);

/* The same whatever was listed. */
void changes_search(struct changes *changes, const char *folder);

/* Reports when it goes, and with `for_content` when it is written. Call it before the file is read, and after
 * each report. */
void changes_watch_file(struct changes *changes, const char *path, bool for_content);

/* Reports `path` when the folder is moved, at no cost to those who work in it. Says whether the kernel will.
 */
bool changes_watch_move(struct changes *changes, const char *folder, const char *path);

/* Whether it is watched or polled. */
bool changes_has_folder(const struct changes *changes, const char *folder);

/* Whether `end` is readable. */
bool changes_have_ended(const struct changes *changes);

void changes_hear(struct changes *changes);
void changes_poll(struct changes *changes);
