/* The system calls that were refused, in words. */
#include "explain/inquiry.h"

#define NEEDS_CAPABILITY "it takes a capability, and a worker has none"
#define NO_NAMESPACES "a sandbox inside the sandbox is refused; turn the program's own off"
#define NO_SET_ID "a worker cannot make a set-user-ID or set-group-ID file"

#define CALL(call) SYS_##call, #call

static const struct known_call {
        int number;
        const char *name, *note, *option;
        bool has_substitute; /* programs try it and then take another way, so it is listed only after a
                                failure */
} known[] = {
        { CALL(perf_event_open), .option = "allow-perf" },
        { CALL(add_key), .note = NULL },
        { CALL(request_key), .note = NULL },
        { CALL(keyctl), .note = NULL },
        { CALL(bpf), .note = NULL },
        { CALL(userfaultfd), .note = NULL },
        { CALL(syslog), .note = NULL },
        { CALL(open_by_handle_at), .note = NULL },
        { CALL(ioctl), .note = "this request is refused, as is typing into a terminal" },
        { CALL(socket), .note = "this kind of socket is refused" },
        { CALL(clone), .note = NO_NAMESPACES },
        { CALL(unshare), .note = NO_NAMESPACES },
        { CALL(setns), .note = NO_NAMESPACES },
        { CALL(mount), .note = NEEDS_CAPABILITY },
        { CALL(umount2), .note = NEEDS_CAPABILITY },
        { CALL(chroot), .note = NEEDS_CAPABILITY },
        { CALL(sethostname), .note = NEEDS_CAPABILITY },
        { CALL(chmod), .note = NO_SET_ID },
        { CALL(fchmod), .note = NO_SET_ID },
        { CALL(fchmodat), .note = NO_SET_ID },
        { CALL(fchmodat2), .note = NO_SET_ID },
        { CALL(creat), .note = NO_SET_ID },
        { CALL(mknod), .note = NO_SET_ID },
        { CALL(mknodat), .note = NO_SET_ID },
        { CALL(open), .note = NO_SET_ID },
        { CALL(openat), .note = NO_SET_ID },
        { CALL(chown), .note = NEEDS_CAPABILITY },
        { CALL(lchown), .note = NEEDS_CAPABILITY },
        { CALL(fchown), .note = NEEDS_CAPABILITY },
        { CALL(fchownat), .note = NEEDS_CAPABILITY },
        { CALL(setpriority), .note = NULL },
        { CALL(ioprio_set), .note = NULL },
        { CALL(fcntl), .note = NULL },
        { CALL(io_uring_setup), .note = "most programs do without it", .has_substitute = true },
        { CALL(openat2), .note = "most programs do without it", .has_substitute = true },
};

static void deny_call(struct inquiry *inquiry, long number)
{
        for (const struct known_call *call = known; call < known + COUNT(known); call++) {
                if (call->number != number)
                        continue;
                if (!call->has_substitute || inquiry->worker_failed)
                        deny(inquiry, DENIED_CALL, call->name, .remedy.option = call->option,
                             .note = call->note);
                return;
        }
        deny(inquiry, DENIED_CALL, arena_format(inquiry->arena, "system call %ld", number));
}

void judge_calls(struct inquiry *inquiry)
{
        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_CALL)
                        deny_call(inquiry, strtol(sighting->text, NULL, 10));
}
