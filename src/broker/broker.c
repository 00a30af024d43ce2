#include "broker/broker.h"

#include <stdalign.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "broker/filter.h"
#include "broker/landlock/enclosure.h"
#include "broker/listener.h"
#include "broker/threads.h"

/* A process has one broker at most, and a template's copies inherit what it has compiled. */
static struct compiled {
        struct broker_order source; /* only its sets and ids count */
        struct arena arena;
        struct rulebook book;
        filter_program filter, fallback;
        uint64_t password;
} compiled;

struct broker {
        struct call_context context;
        int inbox, sender; /* the ends of the socket on which listeners come */
        int events;        /* an epoll set of the inbox and the listeners */
        /* The supervisor; its forked copies start workers too, but leave the answering to it. */
        pid_t process;
};

/* What the epoll set holds for a listener. For the inbox it holds NULL. */
struct watched {
        int fd;
        struct listener *listener;
};

/* A message of one byte and one descriptor. */
struct parcel {
        struct msghdr message;
        struct iovec body;
        char byte;
        alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *parcel_prepare(struct parcel *parcel)
{
        *parcel = (struct parcel){ .message = { .msg_iov = &parcel->body,
                                                .msg_iovlen = 1,
                                                .msg_control = parcel->control,
                                                .msg_controllen = sizeof parcel->control },
                                   .body = { &parcel->byte, 1 } };
        return (struct cmsghdr *)parcel->control;
}

static int send_listener(const struct broker *broker, int listener)
{
        struct parcel parcel;
        struct cmsghdr *rights = parcel_prepare(&parcel);

        *rights = (struct cmsghdr){ CMSG_LEN(sizeof listener), SOL_SOCKET, SCM_RIGHTS };
        memcpy(CMSG_DATA(rights), &listener, sizeof listener);
        return (int)syscall(SYS_sendmsg, broker->sender, &parcel.message, MSG_NOSIGNAL | MSG_DONTWAIT,
                            compiled.password);
}

static int receive_listener(const struct broker *broker)
{
        struct parcel parcel;
        struct cmsghdr *rights = parcel_prepare(&parcel);
        int listener = -1;

        if (recvmsg(broker->inbox, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0 &&
            parcel.message.msg_controllen)
                memcpy(&listener, CMSG_DATA(rights), sizeof listener);
        return listener;
}

int broker_enter(const struct broker *broker)
{
        if (broker->context.order->enclosure)
                TRY(enclosure_enter(broker->context.order->enclosure));
        /* The worker's copy of the listener closes when its program starts. */
        int listener = filter_install(&compiled.filter, true);

        if (listener >= 0)
                return send_listener(broker, listener);
        return errno == EBUSY && !compiled.book.needed_for ? filter_install(&compiled.fallback, false) : -1;
}

int broker_fail(cloche_error *error)
{
        if (errno != EBUSY)
                return fail_errno(error, "cannot install the seccomp filter");
        return fail_as(
                error, CLOCHE_ERROR_UNSUPPORTED,
                "%s must watch the worker's system calls, but another program watches Cloche's already, "
                "and Linux allows only one; launch from outside that sandbox or container",
                compiled.book.needed_for);
}

static int watch(const struct broker *broker, int operation, int fd, uint32_t events, struct watched *watched)
{
        return epoll_ctl(broker->events, operation, fd, &(struct epoll_event){ events, { .ptr = watched } });
}

static void forget(const struct broker *broker, struct watched *watched)
{
        watch(broker, EPOLL_CTL_DEL, watched->fd, 0, NULL);
        listener_retire(watched->listener);
        free(watched);
}

/* If a step fails, the listener closes, and the calls that it would have got fail. */
static void admit(struct broker *broker)
{
        scoped_fd int fd = receive_listener(broker);
        scoped_free struct watched *watched = fd < 0 ? NULL : malloc(sizeof *watched);

        if (!watched)
                return;
        watched->fd = fd;
        if (!(watched->listener = listener_new(take_fd(&fd), &compiled.book.rules, &broker->context)))
                return;
        if (watch(broker, EPOLL_CTL_ADD, watched->fd, EPOLLIN, watched) < 0)
                listener_retire(watched->listener);
        else
                (void)take(watched);
}

/* A listener's threads start only at its first call. From then on, this loop only watches for its end. */
static void handle_event(struct broker *broker, int timeout)
{
        struct epoll_event event;

        if (epoll_wait(broker->events, &event, 1, timeout) < 1)
                return;
        struct watched *watched = event.data.ptr;
        if (!watched)
                admit(broker);
        else if ((event.events & EPOLLIN) && !compiled.book.needs_threads)
                listener_answer(watched->listener);
        else if (!(event.events & EPOLLIN) || watch(broker, EPOLL_CTL_MOD, watched->fd, 0, watched) < 0 ||
                 listener_serve(watched->listener) < 0)
                forget(broker, watched);
}

void broker_attend(struct broker *broker)
{
        handle_event(broker, 0);
}

static _Noreturn void *attend_for_ever(void *broker)
{
        for (;;)
                handle_event(broker, -1);
}

int broker_descriptor(const struct broker *broker)
{
        return broker && !compiled.book.watches_start && broker->process == getpid() ? broker->events : -1;
}

bool broker_is_needed(unsigned sets)
{
        return sets_without_handlers(sets) != sets;
}

int broker_compile(const struct broker_order *order, cloche_error *error)
{
        struct arena *arena = &compiled.arena;
        struct broker_order unwatched = *order;

        if (compiled.source.sets == order->sets && compiled.source.uid == order->uid &&
            compiled.source.gid == order->gid)
                return 0;
        arena_release(arena);
        compiled = (struct compiled){ 0 };
        if (getrandom(&compiled.password, sizeof compiled.password, 0) < 0)
                return fail_errno(error, "cannot start the broker");
        compiled.book = rulebook_for(arena, order);
        compiled.filter = filter_compile(arena, &compiled.book.rules, compiled.password);
        if (!compiled.book.needed_for) {
                unwatched.sets = sets_without_handlers(order->sets);
                struct rulebook plain = rulebook_for(arena, &unwatched);

                compiled.fallback = filter_compile(arena, &plain.rules, 0);
        }
        TRY(arena_check(arena, 0, error));
        compiled.source = *order;
        return 0;
}

int broker_open(struct call_context context, bool limits_processes, struct broker **opened,
                cloche_error *error)
{
        if (!broker_is_needed(context.order->sets))
                return 0;
        struct broker *broker = *opened = calloc(1, sizeof *broker);
        if (!broker)
                return fail_memory(error);
        broker->context = context;
        broker->process = getpid();
        TRY(broker_compile(context.order, error));
        TRY(channel_open(&broker->inbox, &broker->sender, error));

        const bool has_threads = compiled.book.needs_threads || compiled.book.watches_start;
        if ((broker->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
            watch(broker, EPOLL_CTL_ADD, broker->inbox, EPOLLIN, NULL) < 0 ||
            (limits_processes && has_threads && reserve_broker_threads() < 0) ||
            (compiled.book.watches_start && start_broker_thread(attend_for_ever, broker) < 0))
                return fail_errno(error, "cannot start the broker");
        return 0;
}
