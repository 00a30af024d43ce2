/* Git notes a remote's URL, often with its credentials, in FETCH_HEAD and in the reflogs. The URL may
 * come from a command line, so a clean config says nothing about them. */
#include "plan/git/guard.h"

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/credentials.h"
#include "plan/view/guards.h"

#define LOG_LIMIT (16 * MIB)

void filter_log(const struct guard *guard, const char *path)
{
        scoped_buffer struct buffer text = { 0 };
        struct stat status;
        scoped_fd int file = open_regular(guard->arena, path, &status);

        if (file < 0)
                return;

        bool is_text = read_stream(file, path, LOG_LIMIT, &text, &(cloche_error){ 0 }) == 0 &&
                       strlen(buffer_bytes(&text).data) == text.size;
        const char *clean = is_text ? git_without_logins(guard->arena, buffer_bytes(&text).data) : "";

        if (clean != buffer_bytes(&text).data)
                view_cover(&guard->planner->view, path, COVER_CONTENT,
                           may_copy_out(false, status.st_uid, guard->owner) ? clean : "");
}

bool git_log_is_plain(DIR *folder, const struct dirent *entry)
{
        const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
        scoped_fd int file = entry->d_type == DT_REG ? openat(dirfd(folder), entry->d_name, flags) : -1;
        char text[4096];
        const ssize_t size = file < 0 ? -1 : read(file, text, sizeof text);

        return size >= 0 && (size_t)size < sizeof text && !memmem(text, (size_t)size, "://", strlen("://"));
}

static int filter_logs(const struct guard *guard, const char *path, int depth, cloche_error *error)
{
        scoped_dir DIR *listing = NULL;
        struct stat status;

        if (depth > MAXIMUM_DEPTH || !look_at(guard->arena, path, &status))
                return 0;
        if (S_ISREG(status.st_mode))
                filter_log(guard, path);
        else if (S_ISDIR(status.st_mode))
                TRY(view_search(&guard->planner->view, path, &listing, error));
        for (struct dirent *entry; listing && (entry = next_entry(guard->arena, listing));)
                if (!same(entry->d_name, ".") && !same(entry->d_name, "..") &&
                    !git_log_is_plain(listing, entry))
                        TRY(filter_logs(guard, path_join(guard->arena, path, entry->d_name), depth + 1,
                                        error));
        return 0;
}

int guard_logs(const struct guard *guard, const char *directory, cloche_error *error)
{
        /* A filtered file is read-only, so a writable repository keeps its logs: git could not commit or
         * fetch otherwise. */
        if (guard->writable)
                return 0;
        TRY(filter_logs(guard, path_join(guard->arena, directory, "FETCH_HEAD"), 0, error));
        return filter_logs(guard, path_join(guard->arena, directory, "logs"), 0, error);
}
