#include "backend/pool.h"

#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "backend/backend.h"
#include "backend/cgroup.h"
#include "backend/renew.h"
#include "backend/template.h"
#include "base/file.h"
#include "base/process.h"
#include "digest/digest.h"

enum {
        TEMPLATES_FOR_EACH_PROCESSOR = 3,
        MOST_TEMPLATES = 64,
        /* A pool keeps one template for so many descriptors of the caller's limit. A template holds only
         * four. */
        DESCRIPTORS_FOR_EACH_TEMPLATE = 64,
        /* How many kinds of launch are remembered. A template is made for a kind that comes again. */
        REMEMBERED_KINDS = 64,
        /* A kind that comes so often in a row is taken to have succeeded the others, as when one program
         * after another is run on many inputs. */
        LONG_STREAK = 3,
        /* A spare template saves each launch only a little, so it is made once another has served so many. */
        LAUNCHES_BEFORE_SPARE = 16,
};

struct pool_template {
        cloche_pool *pool; /* NULL for an empty place */
        struct digest kind;
        int channel, process;
        struct template_handles handles; /* -1 until it is ready */
        enum {
                TEMPLATE_FREE,
                TEMPLATE_LENT,
                TEMPLATE_BROKEN
        } state;
        bool is_stale;
        uint64_t last_use, launches;
};

struct cloche_pool {
        pthread_mutex_t lock;
        size_t holders;            /* the caller, and each entry that is lent */
        int host_mounts;           /* it has POLLPRI once they change */
        uint64_t root_mount;       /* in the namespace that this is of */
        struct buffer mount_table; /* its text, or empty */
        uint64_t uses;
        uint64_t retry_at; /* after a template could not be built, as on a host that allows only bubblewrap */
        struct digest kinds[REMEMBERED_KINDS], last_kind;
        uint64_t streak; /* how many launches in a row were of that kind */
        size_t next_kind, capacity;
        struct pool_template templates[MOST_TEMPLATES];
};

static size_t choose_capacity(void)
{
        struct rlimit files = { 0 };
        cpu_set_t usable = { 0 };

        sched_getaffinity(0, sizeof usable, &usable);
        getrlimit(RLIMIT_NOFILE, &files);
        size_t wanted = TEMPLATES_FOR_EACH_PROCESSOR * (size_t)MAX(CPU_COUNT(&usable), 1);
        return MIN(MIN(wanted, MOST_TEMPLATES), files.rlim_cur / DESCRIPTORS_FOR_EACH_TEMPLATE);
}

/* 0 if it cannot be told. */
static uint64_t find_root_mount(void)
{
        struct statx root = { 0 };

        return statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) == 0 ? root.stx_mnt_id : 0;
}

cloche_pool *cloche_pool_new(void)
{
        cloche_pool *pool = calloc(1, sizeof *pool);

        if (!pool)
                return NULL;
        pool->capacity = choose_capacity();
        pool->holders = 1;
        pool->host_mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
        pool->root_mount = find_root_mount();
        pthread_mutex_init(&pool->lock, NULL);
        return pool;
}

#define each_template(entry, of_pool)                                     \
        for (struct pool_template *entry = (of_pool)->templates;          \
             entry < (of_pool)->templates + (of_pool)->capacity; entry++) \
                if (entry->pool)

/* The template ends in the background, and its place is free once it has. */
static void retire(struct pool_template *entry)
{
        if (entry->state == TEMPLATE_BROKEN)
                return;
        entry->is_stale = true;
        if (entry->state == TEMPLATE_LENT)
                return;
        /* Closing is not enough, since a child that the host has forked may hold the same socket open. */
        shutdown(entry->channel, SHUT_RDWR);
        close_fd(&entry->channel);
        close_fd(&entry->handles.root);
        close_fd(&entry->handles.cgroup);
        entry->state = TEMPLATE_BROKEN;
}

static void bury(struct pool_template *entry)
{
        process_reap(&entry->process);
        entry->pool = NULL;
}

/* The caller holds the pool's lock, which this releases. */
static void let_go(cloche_pool *pool)
{
        bool is_last = --pool->holders == 0;

        pthread_mutex_unlock(&pool->lock);
        if (!is_last)
                return;
        each_template (entry, pool)
                bury(entry);
        close_fd(&pool->host_mounts);
        buffer_release(&pool->mount_table);
        pthread_mutex_destroy(&pool->lock);
        free(pool);
}

void cloche_pool_free(cloche_pool *pool)
{
        if (!pool)
                return;
        pthread_mutex_lock(&pool->lock);
        each_template (entry, pool)
                retire(entry);
        let_go(pool);
}

static void give_back(struct pool_template *entry, bool is_stale)
{
        cloche_pool *pool = entry->pool;

        pthread_mutex_lock(&pool->lock);
        entry->state = TEMPLATE_FREE;
        entry->last_use = ++pool->uses;
        if (is_stale || entry->is_stale)
                retire(entry);
        let_go(pool);
}

void pool_give_back(struct pool_template *entry)
{
        if (entry)
                give_back(entry, false);
}

static bool is_ready(int fd, short awaited)
{
        return poll(&(struct pollfd){ .fd = fd, .events = awaited }, 1, 0) != 0;
}

static void hear_from(struct pool_template *entry)
{
        scoped_message struct message message = { 0 };
        cloche_error error;

        if (channel_receive(entry->channel, CHANNEL_NO_WAIT, &message, &error) < 0 && error.number == EAGAIN)
                return;
        if (message.type != MESSAGE_READY ||
            message_read(&message, describe_template_handles, &entry->handles, NULL) < 0) {
                entry->pool->retry_at = 2 * entry->pool->uses;
                retire(entry);
        }
}

/* A template's binds hold the mounts that lay below their sources when it was made. */
static void follow_mounts(cloche_pool *pool)
{
        if (!is_ready(pool->host_mounts, POLLPRI))
                return;
        buffer_release(&pool->mount_table);
        each_template (entry, pool)
                retire(entry);
}

const char *pool_mount_table(cloche_pool *pool, struct arena *arena)
{
        /* The host may have moved to another namespace, whose changes the pool does not hear of. */
        if (!pool || pool->host_mounts < 0 || !pool->root_mount || find_root_mount() != pool->root_mount)
                return NULL;
        pthread_mutex_lock(&pool->lock);
        follow_mounts(pool);
        if (!pool->mount_table.size &&
            read_file("/proc/self/mountinfo", MOUNT_TABLE_LIMIT, &pool->mount_table, NULL) < 0)
                buffer_release(&pool->mount_table);

        const char *text = pool->mount_table.size ? arena_string(arena, pool->mount_table.data) : NULL;
        pthread_mutex_unlock(&pool->lock);
        return text;
}

static void tend(cloche_pool *pool)
{
        follow_mounts(pool);
        each_template (entry, pool) {
                if (entry->state == TEMPLATE_FREE && entry->handles.root < 0)
                        hear_from(entry);
                if (entry->state == TEMPLATE_BROKEN &&
                    (entry->process < 0 || is_ready(entry->process, POLLIN)))
                        bury(entry);
        }
}

/* The order without what belongs to one launch. */
static struct order template_order(const struct order *order)
{
        const struct supervisor_order *given = &order->supervisor;
        struct order shared = { .supervisor = { .private_directory = given->private_directory,
                                                .directories = given->directories,
                                                .sandboxed = true,
                                                .host_network = given->host_network,
                                                .broker.sets = given->broker.sets,
                                                .broker.uid = given->broker.uid,
                                                .broker.gid = given->broker.gid,
                                                .broker.has_lookout = given->broker.has_lookout,
                                                .broker.lookout = -1,
                                                .limits[LIMIT_TMP_SIZE] = given->limits[LIMIT_TMP_SIZE],
                                                .command = NO_COMMAND_ORDER,
                                                .backend = BACKEND_NATIVE,
                                                .channel = -1,
                                                .owner = -1,
                                                .relay = -1,
                                                .stage_lock = -1,
                                                .cgroup = -1,
                                                .cgroup_processes = -1 },
                                .account = order->account,
                                .image = order->image,
                                .mounts = order->mounts,
                                .is_template = true,
                                .terminal = -1 };

        /* Only which limits a launch has matters here, since that decides where its cgroup can go. */
        for (enum limit limit = LIMIT_MEMORY; limit <= LIMIT_CPUS; limit++)
                shared.supervisor.limits[limit] = given->limits[limit] != UNLIMITED;
        return shared;
}

static int find_kind(struct order *shared, struct digest *kind)
{
        scoped(wire_release) struct wire wire = { 0 };
        struct file_mark image = { 0 };

        /* An image that was removed and loaded again has the same path. */
        if (shared->image.root)
                TRY(file_mark_read(AT_FDCWD, shared->image.root, 0, &image));
        wire_value(&wire, &image);
        describe_order(&wire, shared);
        *kind = digest_bytes(buffer_bytes(&wire.written));
        return buffer_check(&wire.written, NULL);
}

static bool comes_again(cloche_pool *pool, const struct digest *kind)
{
        for (size_t i = 0; i < REMEMBERED_KINDS; i++)
                if (same(pool->kinds[i].hex, kind->hex))
                        return true;
        pool->kinds[pool->next_kind++ % REMEMBERED_KINDS] = *kind;
        return false;
}

/* Returns an empty place. If there is none, it retires a template whose kind has gone out of use, to make
 * room for the next time. */
static struct pool_template *find_place(cloche_pool *pool)
{
        struct pool_template *oldest = NULL;

        for (size_t i = 0; i < pool->capacity; i++) {
                struct pool_template *entry = &pool->templates[i];

                if (!entry->pool)
                        return entry;
                if (entry->state == TEMPLATE_FREE && (!oldest || entry->last_use < oldest->last_use))
                        oldest = entry;
        }
        if (!oldest)
                return NULL;

        const bool is_succeeded = pool->streak >= LONG_STREAK && !same(oldest->kind.hex, pool->last_kind.hex);
        if (is_succeeded || oldest->last_use + REMEMBERED_KINDS < pool->uses)
                retire(oldest);
        return NULL;
}

/* A failure costs only speed: the cold launch meets it too, and reports it. */
static void start_template(cloche_pool *pool, struct order *shared, const struct digest *kind)
{
        struct pool_template *entry = find_place(pool);
        scoped_fd int near = -1, far = -1, owner = entry ? pidfd_open(getpid(), 0) : -1;
        int process;

        if (owner < 0 || channel_open(&near, &far, NULL) < 0)
                return;
        shared->supervisor.channel = far;
        shared->supervisor.owner = owner;
        if (backend_spawn(shared, near, &process, NULL) == 0)
                *entry = (struct pool_template){
                        pool, *kind, take_fd(&near), process, .handles = { -1, -1 }, .last_use = pool->uses
                };
}

/* Takes the template that has had the longest to make its next copy. For a kind that lasts, the pool keeps
 * one more than are in use, so that each has some time. */
static struct pool_template *borrow(cloche_pool *pool, struct order *shared, const struct digest *kind)
{
        struct pool_template *chosen = NULL;
        size_t spare = 0;

        pthread_mutex_lock(&pool->lock);
        pool->uses++;
        /* After a streak of one kind, the next kind is likely to stay too. */
        const bool follows_streak = pool->streak >= LONG_STREAK;
        pool->streak = same(pool->last_kind.hex, kind->hex) ? pool->streak + 1 : 1;
        pool->last_kind = *kind;
        tend(pool);
        each_template (entry, pool) {
                if (entry->state != TEMPLATE_FREE || !same(entry->kind.hex, kind->hex))
                        continue;
                spare++;
                if (entry->handles.root >= 0 && (!chosen || entry->last_use < chosen->last_use))
                        chosen = entry;
        }
        if (chosen) {
                chosen->state = TEMPLATE_LENT;
                chosen->launches++;
                pool->holders++;
        }
        const bool wants_more = spare < 2 && (!chosen || chosen->launches > LAUNCHES_BEFORE_SPARE);
        if (wants_more && pool->uses >= pool->retry_at && (comes_again(pool, kind) || follows_streak))
                start_template(pool, shared, kind);
        pthread_mutex_unlock(&pool->lock);
        return chosen;
}

static bool fits_a_template(const cloche_pool *pool, const struct order *order)
{
        /* The copies of a template would share a layer's changes. */
        bool has_layers = order->layers.count || order->image.writable;

        return !has_layers && pool->host_mounts >= 0 && !order->supervisor.lasting &&
               !order->supervisor.command.terminal && order->supervisor.relay < 0 &&
               backend_needs_only_cgroup(order) && view_is_renewable(&order->mounts);
}

static int send_order(const struct pool_template *entry, struct supervisor_order order)
{
        /* The copy has made them already. */
        order.directories.count = 0;
        cgroup_renew(entry->handles.cgroup, &order);

        int result = channel_write(entry->channel, MESSAGE_ORDER, describe_supervisor_order, &order, NULL);
        close_fd(&order.cgroup);
        close_fd(&order.cgroup_processes);
        return result;
}

struct pool_template *pool_dispatch(cloche_pool *pool, const struct order *order)
{
        struct order shared = template_order(order);
        struct digest kind;

        if (!fits_a_template(pool, order) || find_kind(&shared, &kind) < 0)
                return NULL;
        struct pool_template *entry = borrow(pool, &shared, &kind);
        if (!entry)
                return NULL;
        if (view_is_current(entry->handles.root, &order->mounts) && send_order(entry, order->supervisor) == 0)
                return entry;
        give_back(entry, true);
        return NULL;
}
