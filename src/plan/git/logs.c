/* Git notes a remote's URL, often with its credentials, in FETCH_HEAD and in the reflogs. */
#include "plan/git/guard.h"

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/credentials.h"

#define LOG_LIMIT (16 * MIB)

static void filter_log(const struct guard *guard, const char *path)
{
        scoped_buffer struct buffer text = { 0 };
        struct stat status;
        scoped_fd int file = open_regular(guard->arena, path, &status);

        if (file < 0)
                return;
        bool is_text = read_stream(file, path, LOG_LIMIT, &text, &(cloche_error){ 0 }) == 0 &&
                       strlen(buffer_bytes(&text).data) == text.size;
        const char *clean = is_text ? git_without_logins(guard->arena, buffer_bytes(&text).data) : "";

        /* Root can read what the worker cannot, and must not copy that out for it. */
        if (clean != buffer_bytes(&text).data)
                view_cover(&guard->planner->view, path, COVER_CONTENT,
                           status.st_uid == guard->owner || geteuid() != 0 ? clean : "");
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
                if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
                        TRY(filter_logs(guard, path_join(guard->arena, path, entry->d_name), depth + 1,
                                        error));
        return 0;
}

int guard_logs(const struct guard *guard, const char *directory, cloche_error *error)
{
        /* A filtered file is read-only, so a writable repository keeps its logs: git could not commit or
         * fetch otherwise. */
        if (!guard->findings->has_login || guard->writable)
                return 0;
        TRY(filter_logs(guard, path_join(guard->arena, directory, "FETCH_HEAD"), 0, error));
        return filter_logs(guard, path_join(guard->arena, directory, "logs"), 0, error);
}
