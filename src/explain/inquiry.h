/* Turns what a worker was seen to try into what the sandbox denied. The worker chose every name in it, so
 * nothing is suggested merely because the worker asked for it. */
#pragma once

#include "broker/sighting.h"
#include "plan/plan.h"

/* In the order of the report. */
enum denial_kind {
        DENIED_MISSING,
        DENIED_WRITE,
        DENIED_MASKED,
        DENIED_HOST,
        DENIED_CALL,
        DENIED_CREDENTIAL,
};

struct remedy {
        const char *option; /* a long option's name; NULL if there is no remedy */
        const char *value;  /* NULL for a flag */
        const char *target; /* for a volume, whose source is `value` */
        string_list masks;  /* the credentials in the folder that it shows */
};

struct denial {
        enum denial_kind kind;
        const char *name;
        size_t count; /* of the names that it stands for; 0 counts as 1 */
        struct remedy remedy;
        const char *note;
        bool needs_thought;  /* the remedy is named, but left out of the launch file */
        bool is_only_looked; /* a folder that may just have lain on the way to something else */
};

typedef LIST(struct denial) denial_list;

struct inquiry {
        struct arena *arena;
        const struct plan *plan;
        const struct matcher *matcher;
        const char *home, *directory;     /* the caller's, canonical; either may be NULL */
        const char *enclosing_repository; /* the .git of a folder above the workspace, or NULL */
        bool worker_failed;
        bool sees_host; /* the worker finds all of the host's names, and only their content is withheld */
        LIST(struct sighting) sightings;
        denial_list denials;
};

#define deny(inquiry, of_kind, ...)                     \
        list_add((inquiry)->arena, &(inquiry)->denials, \
                 (struct denial){ .kind = (of_kind), .name = __VA_ARGS__ })

/* programs.c */
const char *find_enclosing_repository(const struct plan *plan, struct arena *arena);

/* Each adds its denials. `refused` is the relay's list, or NULL. */
void judge_files(struct inquiry *inquiry);
void judge_programs(struct inquiry *inquiry);
void judge_hosts(struct inquiry *inquiry, const json_t *refused);
void judge_calls(struct inquiry *inquiry);

/* grouping.c: one denial for each remedy, and one remedy for many files in a folder. */
void group_denials(struct inquiry *inquiry);

/* places.c: what is known about the host's paths. */

/* Whether programs try this path as a matter of course, and do without it. */
bool is_routine_probe(const char *path);

/* A folder in which unrelated things lie side by side, such as the home. */
bool is_too_broad(const struct inquiry *inquiry, const char *path);

/* Whether what is written there would later be run or obeyed outside the sandbox. */
bool is_obeyed_on_host(const struct inquiry *inquiry, const char *path);

/* The folder of installed packages that holds the path, or NULL. */
const char *package_folder(struct arena *arena, const char *path);

/* Whether a file of this name makes its folder a project. */
bool is_manifest(const char *name);

/* Whether it matches one of the patterns of fnmatch, which end with NULL. A * matches slashes too. */
bool matches_any(const char *text, const char *const *patterns);

/* credentials.c */

bool is_credential(const struct inquiry *inquiry, const char *path);

/* Lists those at any depth of a folder. False if it has too many, or is too large to search. */
bool find_credentials(const struct inquiry *inquiry, const char *folder, string_list *found);
