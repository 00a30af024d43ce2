#include "relay/tunnel.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "relay/dial.h"
#include "relay/policy.h"
#include "relay/tally.h"

#define CONNECT "CONNECT "

enum {
        HEAD_SIZE = 16 * 1024,
        DEFAULT_PIPE_SIZE = 64 * 1024,
};

/* One direction. The bytes go through a pipe, and so are never copied. */
struct flow {
        int from, to, pipe[2];
        size_t held;
        bool grown, ended;
};

static void flow_close(struct flow *flow)
{
        close_fd(&flow->pipe[0]);
        close_fd(&flow->pipe[1]);
}

static int flow_advance(struct flow *flow)
{
        if (!flow->held) {
                ssize_t size = splice(flow->from, NULL, flow->pipe[1], NULL, MIB, SPLICE_F_NONBLOCK);

                if (size < 0)
                        return errno == EAGAIN ? 0 : -1;
                flow->ended = size == 0;
                if (flow->ended)
                        return shutdown(flow->to, SHUT_WR);
                flow->held = (size_t)size;
                /* Only busy flows, since large pipes count against the user's quota. */
                if (!flow->grown && size >= DEFAULT_PIPE_SIZE) {
                        fcntl(flow->pipe[0], F_SETPIPE_SZ, (int)MIB);
                        flow->grown = true;
                }
        }
        ssize_t sent = splice(flow->pipe[0], NULL, flow->to, NULL, flow->held, SPLICE_F_NONBLOCK);
        if (sent < 0)
                return errno == EAGAIN ? 0 : -1;
        flow->held -= (size_t)sent;
        return 0;
}

static struct pollfd flow_wish(const struct flow *flow)
{
        if (flow->held)
                return (struct pollfd){ .fd = flow->to, .events = POLLOUT };
        return (struct pollfd){ .fd = flow->ended ? -1 : flow->from, .events = POLLIN };
}

static int pass_bytes(int worker, int upstream, uint64_t patience)
{
        scoped(flow_close) struct flow up = { .from = worker, .to = upstream, .pipe = { -1, -1 } };
        scoped(flow_close) struct flow down = { .from = upstream, .to = worker, .pipe = { -1, -1 } };

        TRY(pipe2(up.pipe, O_CLOEXEC));
        TRY(pipe2(down.pipe, O_CLOEXEC));
        while (!up.ended || !down.ended) {
                struct pollfd wishes[] = { flow_wish(&up), flow_wish(&down) };
                int timeout = up.ended || down.ended ? (int)(patience / MILLISECOND) : -1;

                if (poll(wishes, COUNT(wishes), timeout) <= 0)
                        return -1;
                /* An upstream that takes no more may still have answered. */
                if (wishes[0].revents && flow_advance(&up) < 0) {
                        up.held = 0;
                        up.ended = true;
                        shutdown(upstream, SHUT_WR);
                }
                if (wishes[1].revents)
                        TRY(flow_advance(&down));
        }
        return 0;
}

static CURLcode connect_to(CURL *curl, struct dial *dial, int *upstream)
{
        char url[HOST_SIZE + sizeof "http://:65535"];

        if (!curl)
                return CURLE_OUT_OF_MEMORY;
        snprintf(url, sizeof url, "http://%s:%u", dial->target.host, dial->target.port);
        dial_prepare(curl, dial, true);
        /* The socket would carry the parent's TLS, and not the worker's bytes. */
        if (dial->parent && strncasecmp(dial->parent, "https:", strlen("https:")) == 0)
                return CURLE_UNSUPPORTED_PROTOCOL;
        curl_easy_setopt(curl, CURLOPT_URL, url);
        curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
        curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
        CURLcode code = curl_easy_perform(curl);
        return code ? code : curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, upstream);
}

/* So that the worker does not take a broken stream for a finished one. */
static void reset_on_close(int worker)
{
        setsockopt(worker, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 }, sizeof(struct linger));
}

void tunnel_to_port(const struct settings *settings, int worker, uint16_t port)
{
        struct dial dial = { .target = { "localhost", port } };
        scoped(curl_easy_cleanup_pointer) CURL *curl = dial_handle();
        char name[sizeof "65535"];
        cloche_error error;
        int upstream;

        snprintf(name, sizeof name, "%u", port);
        tally_used("port", name);
        CURLcode code = connect_to(curl, &dial, &upstream);
        if (code)
                dial_explain(&dial, curl, code, &error);
        if (code || pass_bytes(worker, upstream, settings->patience) < 0)
                reset_on_close(worker);
}

static void answer(int worker, unsigned status, const char *text)
{
        dprintf(worker,
                "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: "
                "close\r\n\r\n"
                "cloche: %s\n",
                status, MHD_get_reason_phrase_for(status), strlen("cloche: \n") + strlen(text), text);
}

static void tunnel_to_host(const struct settings *settings, int worker, const char *authority)
{
        static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
        struct dial dial = { .grants = &settings->network.hosts };
        cloche_error error;
        int upstream;

        if (!endpoint_parse((struct bytes){ authority, strcspn(authority, " ") }, &dial.target) ||
            !dial.target.port)
                return answer(worker, MHD_HTTP_BAD_REQUEST, "CONNECT needs HOST:PORT");
        if (judge_host(settings, &dial.target, &error) < 0)
                return answer(worker, MHD_HTTP_FORBIDDEN, error.message);

        scoped(curl_easy_cleanup_pointer) CURL *curl = dial_handle();
        CURLcode code = connect_to(curl, &dial, &upstream);
        if (code)
                return answer(worker, dial_explain(&dial, curl, code, &error), error.message);
        tally_host(&dial.target);
        if (write_all(worker, established, strlen(established)) < 0 ||
            pass_bytes(worker, upstream, settings->patience) < 0)
                reset_on_close(worker);
}

/* Looks at the first bytes once there are more than `known`, without taking them. Gives how many, or 0. */
static size_t peek_beyond(int worker, char *head, size_t known, uint64_t deadline)
{
        setsockopt(worker, SOL_SOCKET, SO_RCVLOWAT, &(int){ (int)known + 1 }, sizeof(int));
        bool ready =
                poll(&(struct pollfd){ .fd = worker, .events = POLLIN }, 1, milliseconds_until(deadline)) > 0;
        setsockopt(worker, SOL_SOCKET, SO_RCVLOWAT, &(int){ 1 }, sizeof(int));

        ssize_t size = ready ? recv(worker, head, HEAD_SIZE, MSG_PEEK) : 0;
        return size > (ssize_t)known ? (size_t)size : 0;
}

/* Up to and with its empty line, or 0 if that is still to come. A line may end in a bare line feed. */
static size_t size_of_head(const char *head)
{
        for (const char *line = head; (line = strchr(line, '\n'));) {
                line += line[1] == '\r' ? 2 : 1;
                if (*line == '\n')
                        return (size_t)(line + 1 - head);
        }
        return 0;
}

bool tunnel_if_asked(const struct settings *settings, int worker)
{
        uint64_t deadline = clock_now() + settings->patience;
        char head[HEAD_SIZE + 1];

        for (size_t size = 0; (size = peek_beyond(worker, head, size, deadline));) {
                head[size] = '\0';
                /* TLS and SOCKS start so, and would wait for an answer while we wait for a line's end. */
                if ((unsigned char)head[0] < ' ' && head[0] != '\r' && head[0] != '\n') {
                        recv(worker, head, size, 0);
                        answer(worker, MHD_HTTP_BAD_REQUEST, "this proxy speaks plain HTTP");
                        break;
                }
                if (strncmp(head, CONNECT, size < strlen(CONNECT) ? size : strlen(CONNECT)) != 0)
                        return false;

                size_t end = size_of_head(head);
                if (!end && size < HEAD_SIZE)
                        continue;
                recv(worker, head, end ? end : size, 0);
                if (end)
                        tunnel_to_host(settings, worker, head + strlen(CONNECT));
                else
                        answer(worker, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                               "the request's head is too large");
                break;
        }
        return true;
}
