#include "stage/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/name.h"
#include "base/path.h"
#include "base/places.h"
#include "base/tree.h"
#include "stage/records.h"

#define RUBBISH ".rubbish-"

enum {
        /* In milliseconds. The processes of a launch that was just killed take a moment to end. */
        LOCK_PATIENCE = 100,
};

void stage_release(struct stage *stage)
{
        list_each (repository, &stage->repositories)
                close_fd(&repository->index);
        close_fd(&stage->lock);
        arena_release(&stage->arena);
        *stage = NO_STAGE;
}

int stages_folder(struct arena *arena, const char **folder, cloche_error *error)
{
        const char *own = place_for_data(arena);

        if (!own)
                return fail(error, "cannot find the stages; set CLOCHE_HOME or HOME");
        return path_absolute(arena, NULL, path_join(arena, own, "stages"), folder, error);
}

static int take_lock(const struct stage *stage, cloche_error *error)
{
        for (int waited = 0; flock(stage->lock, LOCK_EX | LOCK_NB) < 0; waited++) {
                if (errno != EWOULDBLOCK)
                        return fail_errno(error, "cannot lock the stage %s", stage->name);
                if (waited == LOCK_PATIENCE) {
                        error_set(error, EBUSY, "the stage %s is in use by a running worker or an apply",
                                  stage->name);
                        error_classify(error, CLOCHE_ERROR_REFUSED);
                        return -1;
                }
                usleep(1000);
        }
        return 0;
}

static bool still_has_its_name(const struct stage *stage)
{
        struct stat opened, named;

        return fstat(stage->lock, &opened) == 0 && stat(stage->path, &named) == 0 &&
               opened.st_ino == named.st_ino;
}

static int fail_missing(const struct stage *stage, cloche_error *error)
{
        error_set(error, ENOENT, "there is no stage %s", stage->name);
        return -1;
}

int stage_find(struct stage *stage, const char *name, enum stage_access access, cloche_error *error)
{
        struct arena *arena = &stage->arena;
        const char *folder;

        *stage = NO_STAGE;
        TRY(check_given_name("stage", name, error));
        TRY(stages_folder(arena, &folder, error));
        stage->name = arena_string(arena, name);
        stage->path = path_join(arena, folder, name);
        TRY(arena_check(arena, 0, error));
        /* Whoever had the lock before may have removed the stage. */
        do {
                close_fd(&stage->lock);
                if (access == STAGE_CREATE && make_private_directories(arena, stage->path) < 0) {
                        error_set(error, errno, "cannot create the stage %s", stage->path);
                        return fail_advising(error, "set CLOCHE_HOME to a directory of your own");
                }
                if ((stage->lock = open(stage->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
                        return errno == ENOENT ? fail_missing(stage, error)
                                               : fail_errno(error, "cannot open the stage %s", stage->path);
                if (access != STAGE_READ)
                        TRY(take_lock(stage, error));
        } while (!still_has_its_name(stage));
        stage->path = path_canonical(arena, stage->path) ?: stage->path;
        return arena_check(arena, 0, error);
}

bool stage_is_in_use(const struct stage *stage)
{
        return flock(stage->lock, LOCK_SH | LOCK_NB) < 0 || flock(stage->lock, LOCK_UN) < 0;
}

void stage_add_layer(struct stage *stage, const char *lower)
{
        struct arena *arena = &stage->arena;
        const char *folder = arena_format(arena, "%s/%zu", stage->path, stage->layers.count);

        list_add(arena, &stage->layers,
                 (struct stage_layer){ arena_string(arena, lower), folder, path_join(arena, folder, "upper"),
                                       path_join(arena, folder, "work") });
}

void stage_add_repository(struct stage *stage, const char *directory)
{
        list_each (repository, &stage->repositories)
                if (same(repository->directory, directory))
                        return;
        list_add(&stage->arena, &stage->repositories,
                 (struct stage_repository){ arena_string(&stage->arena, directory), false, -1 });
}

static struct stage_repository read_repository(const char *rest)
{
        bool is_applied = record_number(&rest);

        return (struct stage_repository){ rest, is_applied, -1 };
}

static struct leak read_leak(const char *rest)
{
        struct leak leak = { 0 };

        leak.inode = (uint64_t)record_number(&rest);
        leak.born = record_number(&rest);
        leak.count = (uint64_t)record_number(&rest);
        leak.is_in_name = record_number(&rest);
        leak.path = rest;
        return leak;
}

static bool read_record(struct stage *stage, const char *record)
{
        struct arena *arena = &stage->arena;
        const char *rest;

        if ((rest = after(record, "created ")))
                stage->created = record_number(&rest);
        else if ((rest = after(record, "began ")))
                stage->began = record_number(&rest);
        else if ((rest = after(record, "unclosed ")))
                stage->is_unclosed = record_number(&rest);
        else if ((rest = after(record, "applying ")))
                stage->is_applying = record_number(&rest);
        else if ((rest = after(record, "layer ")))
                stage_add_layer(stage, rest);
        else if ((rest = after(record, "repository ")))
                list_add(arena, &stage->repositories, read_repository(rest));
        else if ((rest = after(record, "masked ")))
                list_add(arena, &stage->masked, rest);
        else if ((rest = after(record, "guarded ")))
                list_add(arena, &stage->guarded, rest);
        else if ((rest = after(record, "unscanned ")))
                list_add(arena, &stage->unscanned, rest);
        else if ((rest = after(record, "ignored ")))
                list_add(arena, &stage->ignored, rest);
        else if ((rest = after(record, "leak ")))
                list_add(arena, &stage->leaks, read_leak(rest));
        return rest;
}

static const char *description_path(struct stage *stage)
{
        return path_join(&stage->arena, stage->path, "description");
}

int stage_read(struct stage *stage, cloche_error *error)
{
        string_list records = { 0 };

        TRY(records_read(&stage->arena, description_path(stage), &records, error));
        list_each (record, &records)
                if (!read_record(stage, *record))
                        return fail(error, "%s is damaged", description_path(stage));
        stage->is_new = !stage->layers.count;
        return arena_check(&stage->arena, 0, error);
}

int stage_write(struct stage *stage, cloche_error *error)
{
        scoped_buffer struct buffer records = { 0 };
        const char *path = description_path(stage);

        record_add(&records, "created %" PRId64, stage->created);
        record_add(&records, "began %" PRId64, stage->began);
        record_add(&records, "unclosed %d", stage->is_unclosed);
        record_add(&records, "applying %d", stage->is_applying);
        list_each (layer, &stage->layers)
                record_add(&records, "layer %s", layer->lower);
        list_each (repository, &stage->repositories)
                record_add(&records, "repository %d %s", repository->is_applied, repository->directory);
        list_each (masked, &stage->masked)
                record_add(&records, "masked %s", *masked);
        list_each (guarded, &stage->guarded)
                record_add(&records, "guarded %s", *guarded);
        list_each (name, &stage->unscanned)
                record_add(&records, "unscanned %s", *name);
        list_each (ignored, &stage->ignored)
                record_add(&records, "ignored %s", *ignored);
        list_each (leak, &stage->leaks)
                if (leak->count)
                        record_add(&records, "leak %" PRId64 " %" PRId64 " %" PRIu64 " %d %s",
                                   (int64_t)leak->inode, leak->born, leak->count, leak->is_in_name,
                                   leak->path);
        TRY(arena_check(&stage->arena, 0, error));
        return records_write(path, &records, error);
}

int stage_sync(struct stage *stage, cloche_error *error)
{
        scoped_fd int description = open(description_path(stage), O_RDONLY | O_CLOEXEC);

        if (description < 0 || fsync(description) < 0 || fsync(stage->lock) < 0)
                return fail_errno(error, "cannot write to %s", stage->path);
        return 0;
}

/* Also removes what a killed removal has left. A removal that still runs holds the lock. */
static int remove_rubbish(const char *folder, cloche_error *error)
{
        scoped_dir DIR *listing = opendir(folder);

        for (struct dirent *entry; listing && (entry = readdir(listing));) {
                if (!after(entry->d_name, RUBBISH))
                        continue;
                scoped_fd int rubbish = openat(dirfd(listing), entry->d_name, O_RDONLY | O_CLOEXEC);
                if (flock(rubbish, LOCK_EX | LOCK_NB) == 0 && remove_tree(dirfd(listing), entry->d_name) < 0)
                        return fail_errno(error, "cannot remove %s/%s", folder, entry->d_name);
        }
        return 0;
}

/* One rename takes it away, so that no half of a stage can ever be applied. */
int stage_discard(struct stage *stage, cloche_error *error)
{
        const char *folder = path_parent(&stage->arena, stage->path);
        char name[17];

        TRY(random_name(name, sizeof name, error));
        const char *rubbish = arena_format(&stage->arena, "%s/" RUBBISH "%s", folder, name);
        TRY(arena_check(&stage->arena, 0, error));
        if (rename(stage->path, rubbish) < 0)
                return fail_errno(error, "cannot remove the stage %s", stage->name);
        close_fd(&stage->lock);
        return remove_rubbish(folder, error);
}
