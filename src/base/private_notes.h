/* A launch whose private directory lies outside /tmp leaves a note in the folder for private directories in
 * /tmp: a link to the directory, with its name. So every sandbox can hide it, whatever its own variables. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/places.h"
#include "base/scoped.h"

struct usual_place {
        char text[64];
};

/* The folder in /tmp. This allocates nothing, so that a launch that is short of memory can still clear up. */
static inline struct usual_place usual_private_place(void)
{
        struct usual_place place;

        snprintf(place.text, sizeof place.text, USUAL_PRIVATE_ROOT "/" PRIVATE_PLACE_PREFIX "%u", geteuid());
        return place;
}

/* Lists a folder for private directories, or gives NULL with errno set. Anybody can make a name in /tmp, so
 * the folder must be this user's, and nobody else's to write. */
static inline DIR *list_private_place(const char *place)
{
        scoped_fd int folder = open(place, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;

        if (folder < 0 || fstat(folder, &status) < 0)
                return NULL;
        errno = EPERM;

        DIR *listing = status.st_uid == geteuid() && !(status.st_mode & 022) ? fdopendir(folder) : NULL;
        if (listing)
                take_fd(&folder);
        return listing;
}
