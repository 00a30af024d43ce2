/* cloche-relay serves the ports on one worker's loopback, with a thread for each connection. */
#include <malloc.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "network/protocol.h"
#include "relay/server.h"
#include "relay/tally.h"
#include "relay/tunnel.h"

enum {
        /* Further ones wait in the listener's queue. */
        CONNECTIONS_PER_PORT = 512,
        PAUSE_MILLISECONDS = 100,
};

struct port {
        size_t index; /* in network.ports */
        int listener;
        sem_t room;
};

struct connection {
        struct port *port;
        int worker;
};

static struct settings settings;
static struct port *ports;
static atomic_int open_tunnels;

static int start_thread(void *(*function)(void *), void *argument)
{
        pthread_t thread;

        errno = pthread_create(&thread, NULL, function, argument);
        return errno ? -1 : pthread_detach(thread);
}

static void *serve(void *argument)
{
        scoped_free struct connection *connection = argument;
        scoped_fd int worker = connection->worker;
        size_t index = connection->port->index, granted = settings.network.granted_port_count;

        setsockopt(worker, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        if (index < granted)
                tunnel_to_port(&settings, worker, settings.network.ports.items[index]);
        else if (index - granted < settings.credentials.count)
                serve_http(&settings, &settings.credentials.items[index - granted], take_fd(&worker));
        else if (!tunnel_if_asked(&settings, worker))
                serve_http(&settings, NULL, take_fd(&worker));
        open_tunnels--;
        sem_post(&connection->port->room);
        return NULL;
}

static int accept_connection(struct port *port)
{
        poll(&(struct pollfd){ .fd = port->listener, .events = POLLIN }, 1, -1);
        open_tunnels++;
        scoped_fd int worker = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        scoped_free struct connection *connection = malloc(sizeof *connection);

        if (worker < 0 || !connection)
                return -1;
        *connection = (struct connection){ port, worker };
        TRY(start_thread(serve, connection));
        take_fd(&worker);
        connection = NULL;
        return 0;
}

static void *accept_connections(void *argument)
{
        struct port *port = argument;

        while (TEMP_FAILURE_RETRY(sem_wait(&port->room)) == 0)
                /* Descriptors, threads and memory come back as other connections end. */
                while (accept_connection(port) < 0) {
                        open_tunnels--;
                        poll(NULL, 0, PAUSE_MILLISECONDS);
                }
        return NULL;
}

/* A handover that breaks off is no error here: the launch has failed, and says why itself. */
static int open_ports(cloche_error *error)
{
        ports = arena_allocate(&settings.arena, settings.network.ports.count * sizeof *ports);

        if (!ports)
                return fail_memory(error);
        for (size_t i = 0; i < settings.network.ports.count; i++) {
                ports[i].index = i;
                sem_init(&ports[i].room, 0, CONNECTIONS_PER_PORT);
                if (receive_descriptors(HELPER_HANDOVER_FD, &ports[i].listener, 1) < 0)
                        return 0;
                if (start_thread(accept_connections, &ports[i]) < 0)
                        return fail_errno(error, "cannot create a thread");
        }
        send(HELPER_HANDOVER_FD, "", 1, MSG_NOSIGNAL);
        return 0;
}

static int start(cloche_error *error)
{
        struct rlimit files;

        if (prctl(PR_SET_DUMPABLE, 0) < 0)
                return fail_errno(error, "cannot protect its memory");
        signal(SIGPIPE, SIG_IGN);
        /* Left to adapt, malloc would keep the largest buffer that each of its arenas ever held. */
        mallopt(M_MMAP_THRESHOLD, (int)MIB);
        if (getrlimit(RLIMIT_NOFILE, &files) == 0)
                setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
        TRY(tally_open(HELPER_TALLY_FD, error));
        TRY(settings_read(HELPER_SETTINGS_FD, &settings, error));
        return open_ports(error);
}

static bool is_busy(void)
{
        for (size_t i = 0; i < settings.network.ports.count; i++)
                if (poll(&(struct pollfd){ .fd = ports[i].listener, .events = POLLIN }, 1, 0) > 0)
                        return true;
        return open_tunnels;
}

int main(void)
{
        cloche_error error;

        if (start(&error) < 0) {
                error_prefix(&error, "cloche-relay cannot start");
                notify_caller(error.message);
                _exit(CLOCHE_STATUS_FAILED);
        }
        close(HELPER_HANDOVER_FD);
        TEMP_FAILURE_RETRY(read(HELPER_NOTICE_FD, &(char){ 0 }, 1));
        for (uint64_t deadline = clock_now() + 10 * SECOND; is_busy() && clock_now() < deadline;)
                poll(NULL, 0, 1);
        if (!is_busy())
                tally_delivered();
        /* Not exit: the libraries' destructors would run under threads that still use them. */
        _exit(0);
}
