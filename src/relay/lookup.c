/* libc's resolver blocks, so each name gets a thread. It shares only a socket with the loop. */
#include "relay/lookup.h"

#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
        MOST_THREADS = 64,
};

struct errand {
        int reply;
        char host[HOST_SIZE];
};

struct reply {
        int status;
        struct found found;
};

static atomic_int thread_count;

static const struct addrinfo *next_of_family(const struct addrinfo *entry, int family, bool wanted)
{
        while (entry && (entry->ai_family == family) != wanted)
                entry = entry->ai_next;
        return entry;
}

/* So that a family that leads nowhere delays a connection by one attempt only. */
static void alternate(const struct addrinfo *list, struct found *found)
{
        const struct addrinfo *next[] = { list, next_of_family(list, list->ai_family, false) };

        for (int turn = 0; found->count < COUNT(found->addresses) && (next[0] || next[1]); turn = !turn) {
                union socket_address address = { 0 };

                if (!next[turn])
                        continue;
                memcpy(&address, next[turn]->ai_addr, next[turn]->ai_addrlen);
                found->addresses[found->count++] = address_of_socket(&address, &(uint16_t){ 0 });
                next[turn] = next_of_family(next[turn]->ai_next, list->ai_family, !turn);
        }
}

static void *run_errand(void *argument)
{
        scoped_free struct errand *errand = argument;
        struct addrinfo *list;
        struct reply reply = { .status =
                                       getaddrinfo(errand->host, NULL,
                                                   &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list) };

        if (reply.status == 0) {
                alternate(list, &reply.found);
                freeaddrinfo(list);
        }
        send(errand->reply, &reply, sizeof reply, 0);
        close(errand->reply);
        thread_count--;
        return NULL;
}

static int start_errand(struct lookup *lookup, const char *host, struct actor *actor)
{
        scoped_free struct errand *errand = calloc(1, sizeof *errand);
        pthread_t thread;
        int ends[2];

        if (!errand || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
                return -1;
        errand->reply = ends[1];
        snprintf(errand->host, sizeof errand->host, "%s", host);
        if (!(lookup->reply = stream_open(ends[0], actor)) ||
            (errno = pthread_create(&thread, NULL, run_errand, errand))) {
                close_fd(&errand->reply);
                return -1;
        }
        errand = NULL;
        thread_count++;
        return pthread_detach(thread);
}

/* Names below `localhost` are the loopback's, whatever a name server says. */
static bool is_known(const char *host, struct found *found)
{
        *found = (struct found){ { address_of_number(INADDR_LOOPBACK), IN6ADDR_LOOPBACK_INIT }, .count = 2 };
        if (!host_address(host, &found->addresses[0]))
                return host_is_loopback(host);
        found->count = 1;
        return true;
}

bool lookup_has_threads_to_spare(void)
{
        return thread_count < MOST_THREADS / 2;
}

int lookup_advance(struct lookup *lookup, const char *host, struct actor *actor, cloche_error *error)
{
        struct reply reply;

        if (!lookup->reply) {
                if (is_known(host, &lookup->found))
                        return 1;
                if (thread_count >= MOST_THREADS)
                        actor_wake_at(actor, clock_now() + LOOKUP_RETRY);
                else if (start_errand(lookup, host, actor) < 0)
                        return fail_errno(error, "cannot look it up");
                return 0;
        }
        struct bytes bytes = stream_read(lookup->reply);
        if (bytes.size != sizeof reply)
                return 0;
        memcpy(&reply, bytes.data, sizeof reply);
        stream_close(&lookup->reply);
        lookup->found = reply.found;
        return reply.status ? fail(error, "%s", gai_strerror(reply.status)) : 1;
}
