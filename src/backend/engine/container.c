/* The back ends that run the supervisor in a container of Docker or Podman.
 *
 * Their options cannot express a view: they have no links, leave submounts writable, and create missing mount
 * points in the user's directories. So the container gets the host's root and the capabilities to mount, and
 * the supervisor builds the view as it does natively. It gives up both before the worker starts. */
#include "backend/engine/engine.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "backend/backend.h"
#include "base/file.h"
#include "base/process.h"

/* What a container starts from when the view is the host's. */
#define EMPTY_IMAGE "localhost/cloche-empty"

enum {
        EMPTY_TAR_SIZE = 1024,
};

static const char *const fixed_options[] = {
        "run",
        "--rm",
        "--interactive",
        "--pull=never",
        "--log-driver=none",
        "--label=cloche",
        /* Nothing of the image may run beside the supervisor, or before it. */
        "--no-healthcheck",
        "--init=false",
        "--read-only",
        "--user=0:0",
        "--workdir=/",
        /* This guards against another image that has taken the empty one's name. */
        "--env=GLIBC_TUNABLES=",
        /* The supervisor reaches the keeper first, and then leaves the host's network. */
        "--network=host",
        "--ipc=private",
        "--cgroupns=private",
        "--userns=host",
        /* The engine's own profiles forbid mounting. Cloche's filter takes their place. */
        "--security-opt=seccomp=unconfined",
        "--security-opt=apparmor=unconfined",
        "--security-opt=label=disable",
        "--cap-drop=ALL",
        NULL,
};

static const char *const capabilities[] = { "CHOWN",     "DAC_OVERRIDE",     "FOWNER",
                                            "NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW",
                                            "SETFCAP",   "SETGID",           "SETUID",
                                            "SYS_ADMIN", "SYS_PTRACE" };

struct container {
        struct engine_run run;
        struct invitation invitation;
        const char *name;
        void (*add_own_options)(struct engine_run *run); /* may be NULL */
};

static void container_release(struct container *container)
{
        struct engine_run *run = &container->run;
        scoped_buffer struct buffer ignored = { 0 };

        /* A client that still runs has stalled. Like a killed one, it will not remove its container. */
        if (run->process >= 0 || engine_was_killed(run->status)) {
                process_signal(run->process, SIGKILL);
                engine_call(run->engine,
                            (const char *[]){ "rm", "--force", "--volumes", container->name, NULL }, -1,
                            &ignored, NULL);
        }
        engine_run_release(run);
}

static int note_inheritance(struct handover *handover, cloche_error *error)
{
        for (int resource = 0; resource < RLIM_NLIMITS; resource++)
                if (getrlimit(resource, &handover->resource_limits[resource]) < 0)
                        return fail_errno(error, "cannot read the caller's resource limits");
        /* On a machine with more processors than the set holds, it stays empty and has no effect. */
        sched_getaffinity(0, sizeof handover->processors, &handover->processors);
        return 0;
}

static int note_source(struct engine_run *run, const char *path, cloche_error *error)
{
        struct stat status;

        if (stat(path, &status) < 0)
                return fail_errno(error, "cannot show %s", path);
        list_add(&run->arena, &run->handover.sources, (struct file_id){ path, status.st_dev, status.st_ino });
        return 0;
}

static int add_sources(struct engine_run *run, const struct order *order, cloche_error *error)
{
        list_each (mount, &order->mounts) {
                bool is_device = mount->kind == MOUNT_DEVICE && !engine_makes_anyway(mount);

                if (mount->kind == MOUNT_BIND || is_device)
                        TRY(note_source(run, mount->source, error));
                /* The container's cgroup allows terminals, but no other device unless it is named. */
                if (is_device && !after(mount->source, "/dev/pts/"))
                        engine_add(run, "--device", mount->source);
        }
        list_each (layer, &order->layers)
                TRY(note_source(run, layer->folder, error));
        return order->private_on_disk ? note_source(run, order->private_on_disk, error) : 0;
}

static void add_capabilities(struct engine_run *run)
{
        /* Podman would narrow the capabilities to those that this label of the image lists. */
        const char *label = "--label=io.containers.capabilities=";

        for (size_t i = 0; i < COUNT(capabilities); i++) {
                engine_add(run, "--cap-add", capabilities[i]);
                label = arena_format(&run->arena, "%s%s%s", label, i ? "," : "", capabilities[i]);
        }
        engine_add(run, label);
}

static int write_arguments(struct container *container, const struct order *order, cloche_error *error)
{
        struct engine_run *run = &container->run;
        struct arena *arena = &run->arena;

        container->name = arena_format(arena, "cloche-%s", container->invitation.name);
        /* The host's root goes into /dev, which is not the image's, under a name that no volume or link of
         * the image can know. */
        const char *host_root = run->handover.host_root = arena_format(arena, "/dev/%s", container->name);

        engine_add_words(run, fixed_options);
        add_capabilities(run);
        list_each (option, &run->engine->run_options)
                engine_add(run, *option);
        if (container->add_own_options)
                container->add_own_options(run);
        TRY(add_sources(run, order, error));
        engine_add(run, "--name", container->name, arena_format(arena, "--volume=/:%s", host_root),
                   arena_format(arena, "--entrypoint=%s%s", host_root, run->supervisor),
                   order->image.digest ?: EMPTY_IMAGE, GUEST_OF_CONTAINER);
        list_add(arena, &run->arguments, NULL);
        return arena_check(arena, 0, error);
}

static int await_guest(struct container *container, uid_t *guest_uid, cloche_error *error)
{
        struct engine_run *run = &container->run;
        scoped_fd int listener = invitation_listen(&container->invitation), input = -1;

        if (listener < 0)
                return fail_errno(error, "cannot make a socket to the supervisor");
        TRY(engine_memory_file(
                (struct bytes){ (const char *)&container->invitation, sizeof container->invitation }, &input,
                error));
        TRY(engine_spawn(run, input, &(descriptor_list){ 0 }, error));
        do
                TRY(engine_await(run, listener, error));
        while ((run->guest = invitation_accept(&container->invitation, listener, guest_uid)) < 0 &&
               errno == EACCES);
        return run->guest < 0 ? fail_errno(error, "cannot reach the supervisor") : 0;
}

static int import_empty_image(const struct engine *engine, cloche_error *error)
{
        static const char empty_tar[EMPTY_TAR_SIZE];
        scoped_buffer struct buffer ignored = { 0 };
        scoped_fd int archive = -1;

        TRY(engine_memory_file((struct bytes){ empty_tar, sizeof empty_tar }, &archive, error));
        return engine_call(engine, (const char *[]){ "import", "-", EMPTY_IMAGE, NULL }, archive, &ignored,
                           error);
}

/* The empty image is made only after a start has failed without it, so that other launches need not ask. */
static int start_guest(struct container *container, uid_t *guest_uid, cloche_error *error)
{
        if (await_guest(container, guest_uid, error) == 0)
                return 0;
        if (!strstr(error->message, EMPTY_IMAGE))
                return fail_advising(error, "see that `%s info` works, or choose another --backend",
                                     backend_at(container->run.handover.order.supervisor.backend)->name);
        TRY(import_empty_image(container->run.engine, error));
        return await_guest(container, guest_uid, error);
}

static int choose_account(struct engine_run *run, uid_t guest_uid, cloche_error *error)
{
        struct handover *handover = &run->handover;
        struct account *account = &handover->order.account;
        bool as_caller = account->route == ROUTE_AS_CALLER;

        if (as_caller && guest_uid == geteuid()) {
                engine_go_rootless(run);
                return 0;
        }
        account->route = ROUTE_PRIVILEGED;
        if (!as_caller)
                return 0;

        int count = getgroups(0, NULL);
        handover->sets_groups = account->keeps_groups = true;
        handover->groups.items = arena_allocate(&run->arena, (size_t)count * sizeof(gid_t));
        handover->groups.count = (size_t)count;
        TRY(arena_check(&run->arena, 0, error));
        return getgroups(count, handover->groups.items) < 0
                       ? fail_errno(error, "cannot read the caller's groups")
                       : 0;
}

int container_start(struct order *order, void (*add_own_options)(struct engine_run *run), int *pidfd,
                    cloche_error *error)
{
        scoped(container_release) struct container container = { .run = ENGINE_RUN,
                                                                 .add_own_options = add_own_options };
        struct invitation *invitation = &container.invitation;
        uid_t guest_uid = 0;

        if (order->image.digest && getauxval(AT_BASE))
                return fail_as(
                        error, CLOCHE_ERROR_UNSUPPORTED,
                        "this build of Cloche is dynamically linked, so the image's loader would run with "
                        "the supervisor's privileges; use a static build, or --backend native");
        /* What a client leaves running is the engine's business, and must not be ended with the launch. */
        if (prctl(PR_SET_CHILD_SUBREAPER, 0) < 0)
                return fail_errno(error, "cannot detach from the engine");
        TRY(random_name(invitation->name, TOKEN_SIZE, error));
        TRY(random_name(invitation->guest_proof, TOKEN_SIZE, error));
        TRY(random_name(invitation->keeper_proof, TOKEN_SIZE, error));
        TRY(engine_run_prepare(&container.run, order, error));
        TRY(note_inheritance(&container.run.handover, error));
        TRY(write_arguments(&container, order, error));
        TRY(start_guest(&container, &guest_uid, error));
        TRY(choose_account(&container.run, guest_uid, error));
        return engine_hand_over(&container.run, pidfd, error);
}
