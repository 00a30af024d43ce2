/* The tree hash of docs/tree-hash.md. Threads take turns to advance one walk, and hash its files in parallel.
 */
#include "digest/digest.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>

#include "base/scoped.h"
#include "digest/content.h"
#include "digest/walk.h"

/* Work is counted in bytes. */
enum {
        WORK_PER_FILE = 4096,
        /* About half a millisecond: enough to be worth a thread, and to make the lock's cost vanish. */
        WORK_PER_TURN = 1024 * 1024,
        MOST_HELPERS = 7,
};

struct hashing {
        pthread_mutex_t lock; /* guards the walk and the failure */
        struct walk walk;
        bool failed;
        cloche_error *error;
        struct digest_cache *cache;
        const file_list *blanked;
        pthread_t helpers[MOST_HELPERS];
        int helper_count;
};

/* One thread's share. */
struct hasher {
        struct hashing *hashing;
        bool may_start_helpers;
        uint64_t work;
        struct file_run run;
        int directory; /* the run's, since the walk closes its own */
        char *scratch;
};

static void take_turns(struct hashing *hashing, bool may_start_helpers);

static void *help(void *hashing)
{
        take_turns(hashing, false);
        return NULL;
}

/* The work gets done with however many start. */
static void start_helpers(struct hashing *hashing)
{
        pthread_attr_t attributes;
        cpu_set_t cores;
        sigset_t all;
        int wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) - 1 : MOST_HELPERS;

        sigfillset(&all);
        pthread_attr_init(&attributes);
        if (pthread_attr_setsigmask_np(&attributes, &all) == 0)
                while (hashing->helper_count < MIN(wanted, MOST_HELPERS) &&
                       pthread_create(&hashing->helpers[hashing->helper_count], &attributes, help, hashing) ==
                               0)
                        hashing->helper_count++;
        pthread_attr_destroy(&attributes);
}

bool is_blanked(const file_list *blanked, const struct stat *status)
{
        list_each (file, blanked)
                if (file->inode == status->st_ino && file->device == status->st_dev)
                        return true;
        return false;
}

static int hash_file(struct hasher *hasher, struct node *file, cloche_error *error)
{
        struct stat status;
        scoped_fd int fd = content_open(hasher->directory, file->name, O_NOFOLLOW, &status);

        if (fd < 0)
                return node_fail(file, error);
        hasher->work += WORK_PER_FILE + (uint64_t)status.st_size;
        if (hasher->may_start_helpers && hasher->work > WORK_PER_TURN) {
                hasher->may_start_helpers = false;
                start_helpers(hasher->hashing);
        }
        if (status.st_mode & S_IXUSR)
                file->kind = NODE_EXECUTABLE;
        if (is_blanked(hasher->hashing->blanked, &status))
                file->digest = digest_bytes(bytes_of(""));
        else if (content_digest(fd, &status, WHOLE_FILE, hasher->hashing->cache, hasher->scratch,
                                &file->digest) < 0)
                return node_fail(file, error);
        return 0;
}

static int claim_run(struct hasher *hasher, size_t limit, cloche_error *error)
{
        const struct directory *previous = hasher->run.directory;

        if (digest_cache_is_cancelled(hasher->hashing->cache))
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "cancelled");
        TRY(walk_next(&hasher->hashing->walk, limit, &hasher->run, error));
        if (!hasher->run.count || hasher->run.directory == previous)
                return 0;
        close_fd(&hasher->directory);
        /* Not dup(): threads that share an open file fight over its reference count. */
        hasher->directory = openat(hasher->run.directory->fd, ".", O_PATH | O_CLOEXEC);
        return hasher->directory < 0 ? node_fail(hasher->run.directory->node, error) : 0;
}

/* False at the end of the tree, and once any thread has failed. */
static bool next_run(struct hasher *hasher, size_t limit)
{
        struct hashing *hashing = hasher->hashing;

        pthread_mutex_lock(&hashing->lock);
        hashing->failed = hashing->failed || claim_run(hasher, limit, hashing->error) < 0;
        bool found = !hashing->failed && hasher->run.count;
        pthread_mutex_unlock(&hashing->lock);
        return found;
}

static int hash_runs(struct hasher *hasher, cloche_error *error)
{
        for (size_t limit = 1; next_run(hasher, limit);) {
                uint64_t before = hasher->work;

                for (size_t i = 0; i < hasher->run.count; i++)
                        TRY(hash_file(hasher, hasher->run.files[i], error));
                /* Small files go out in bunches, large ones singly. */
                limit = hasher->work - before > WORK_PER_TURN ? limit / 4 + 1
                                                              : MIN(2 * limit, WORK_PER_TURN / WORK_PER_FILE);
        }
        return 0;
}

static void take_turns(struct hashing *hashing, bool may_start_helpers)
{
        scoped_free char *scratch = malloc(CONTENT_SCRATCH_SIZE);
        struct hasher hasher = { hashing, may_start_helpers, .directory = -1, .scratch = scratch };
        cloche_error error;
        int result = scratch ? hash_runs(&hasher, &error) : fail_memory(&error);

        close_fd(&hasher.directory);
        if (result == 0)
                return;
        pthread_mutex_lock(&hashing->lock);
        if (!hashing->failed && hashing->error)
                *hashing->error = error;
        hashing->failed = true;
        pthread_mutex_unlock(&hashing->lock);
}

static struct digest hash_listing(const struct directory *directory)
{
        static const uint8_t heading[] = "cloche1-tree";
        struct sha256_ctx state;

        sha256_init(&state);
        sha256_update(&state, sizeof heading, heading);
        list_each (entry, &directory->entries) {
                const struct node *node = *entry;

                sha256_update(&state, 1, (const uint8_t *)&node->kind);
                sha256_update(&state, sizeof node->digest.hex - 1, (const uint8_t *)node->digest.hex);
                sha256_update(&state, strlen(node->name) + 1, (const uint8_t *)node->name);
        }
        return digest_finish(&state);
}

static int digest_tree(const char *path, const file_list *blanked, struct digest_cache *cache,
                       struct digest *digest, cloche_error *error)
{
        struct hashing hashing = {
                .lock = PTHREAD_MUTEX_INITIALIZER, .error = error, .cache = cache, .blanked = blanked
        };

        hashing.failed = walk_start(&hashing.walk, path, error) < 0;
        take_turns(&hashing, true);
        for (int i = 0; i < hashing.helper_count; i++)
                pthread_join(hashing.helpers[i], NULL);
        if (!hashing.failed) {
                for (struct directory *each = hashing.walk.found_last; each; each = each->found_before)
                        each->node->digest = hash_listing(each);
                *digest = hashing.walk.root.digest;
        }
        walk_release(&hashing.walk);
        return hashing.failed ? -1 : 0;
}

int digest_file_start(const char *path, off_t size, struct digest_cache *cache, struct digest *digest,
                      cloche_error *error)
{
        scoped_free char *scratch = malloc(CONTENT_SCRATCH_SIZE);
        struct stat status;

        if (!scratch)
                return fail_memory(error);

        scoped_fd int fd = content_open(AT_FDCWD, path, 0, &status);
        if (fd < 0 || content_digest(fd, &status, size, cache, scratch, digest) < 0)
                return fail_errno(error, "cannot hash %s", path);
        return 0;
}

int digest_path_blanking(const char *path, const file_list *blanked, struct digest_cache *cache,
                         struct digest *digest, cloche_error *error)
{
        struct stat status;

        if (stat(path, &status) < 0)
                return fail_errno(error, "cannot hash %s", path);
        if (S_ISDIR(status.st_mode))
                return digest_tree(path, blanked, cache, digest, error);
        if (!S_ISREG(status.st_mode))
                return fail_special(path, status.st_mode, error);
        return digest_file_start(path, WHOLE_FILE, cache, digest, error);
}

int digest_path(const char *path, struct digest_cache *cache, struct digest *digest, cloche_error *error)
{
        return digest_path_blanking(path, &(file_list){ 0 }, cache, digest, error);
}
