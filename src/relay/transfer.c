#include "relay/transfer.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

#include "base/clock.h"
#include "base/file.h"

enum {
        /* Up to this size a body is gathered first, so that libcurl can send it again if a kept connection
         * turns out to be closed. */
        SMALL_BODY = 64 * 1024,
        /* Of an answer that the worker has not taken yet. */
        WINDOW = 256 * 1024,
        /* For all answers together that outgrow it while their workers still send. To pause one of those
         * would stall its upload for good. */
        LARGEST_OVERDRAFT = 24 * MIB,
        /* The server library must fit it in a connection's memory. */
        LARGEST_HEAD = 24 * 1024,
};

/* libcurl's handles, with the connections that they keep alive. Those at rest are shared by all threads. */
struct client {
        struct client *next;
        CURLM *multi;
        CURL *curl;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct client *resting_for_relays, *resting_for_proxy;
static atomic_size_t total_overdraft;

/* Gives what stops libcurl from a callback. */
static size_t reject_answer(struct transfer *transfer, const char *fault)
{
        transfer->dial.fault = fault;
        return 0;
}

/* Some versions of libcurl pass on any other coding undecoded, where redaction cannot see into it. */
static bool has_plain_framing(CURL *curl)
{
        struct curl_header *coding;

        return curl_easy_header(curl, "Transfer-Encoding", 0, CURLH_HEADER, -1, &coding) ||
               (coding->amount == 1 && strcasecmp(coding->value, "chunked") == 0);
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
        struct transfer *transfer = context;
        long status = 0;

        /* A trailer, which is not passed on. */
        if (transfer->has_head)
                return one * size;
        transfer->head_size += size;
        if (transfer->head_size > LARGEST_HEAD)
                return reject_answer(transfer, "its head is too large");
        if (line[0] != '\r' && line[0] != '\n')
                return one * size;
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
        if (status == 101)
                return reject_answer(transfer, "it switches to another protocol");
        if (!has_plain_framing(transfer->curl))
                return reject_answer(transfer, "its transfer coding is not plain chunks");
        transfer->has_head = status >= 200;
        return one * size;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
        struct transfer *transfer = context;

        if (transfer->body.size > WINDOW) {
                if (transfer->upload_ended) {
                        transfer->paused = true;
                        return CURL_WRITEFUNC_PAUSE;
                }
                transfer->overdraft += size;
                if (atomic_fetch_add(&total_overdraft, size) > LARGEST_OVERDRAFT)
                        return reject_answer(transfer, "too much of it came before the request's end");
        }
        return cloche_redactor_write(transfer->redactor, data, size, NULL) < 0 ? 0 : one * size;
}

static size_t on_room(char *room, size_t one, size_t size, void *context)
{
        struct transfer *transfer = context;
        struct bytes *upload = &transfer->upload;

        if (!upload->size) {
                if (transfer->upload_ended)
                        return 0;
                transfer->paused = true;
                return CURL_READFUNC_PAUSE;
        }
        size = size < upload->size ? size : upload->size;
        memcpy(room, upload->data, size);
        *upload = (struct bytes){ upload->data + size, upload->size - size };
        return one * size;
}

static struct client *client_create(void)
{
        scoped(curl_easy_cleanup_pointer) CURL *curl = dial_handle();
        scoped_free struct client *client = calloc(1, sizeof *client);

        if (!curl || !client || !(client->multi = curl_multi_init()))
                return NULL;
        curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, 4L);
        /* HTTP/2 would buffer a whole window when the worker reads slowly. */
        curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
        curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
        curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_room);
        client->curl = take(curl);
        return take(client);
}

/* Apart, or the proxy could take over a relay's connection to an address that it would have refused. */
static struct client **pool_of(const struct transfer *transfer)
{
        return transfer->credential ? &resting_for_relays : &resting_for_proxy;
}

static struct client *client_borrow(struct client **pool)
{
        pthread_mutex_lock(&lock);
        struct client *client = *pool;
        if (client)
                *pool = client->next;
        pthread_mutex_unlock(&lock);
        return client ? client : client_create();
}

static void client_return(struct client **pool, struct client *client)
{
        curl_multi_remove_handle(client->multi, client->curl);
        pthread_mutex_lock(&lock);
        client->next = *pool;
        *pool = client;
        pthread_mutex_unlock(&lock);
}

/* Sets every option that differs between requests, since the handle is used again. */
static CURLcode describe_request(struct transfer *transfer, const char *method, const char *url,
                                 curl_off_t size)
{
        CURL *curl = transfer->curl;

        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, NULL);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, size);
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
        if (same(method, "HEAD"))
                curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
        else if (size || method[0] == 'P') /* POST, PUT and PATCH state a length of 0 too */
                curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
        dial_prepare(curl, &transfer->dial, strncasecmp(url, "https:", strlen("https:")) == 0);

        /* A relay asks for plain bodies, and decodes those that are compressed all the same. */
        CURLcode code =
                curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, transfer->credential ? "identity" : NULL);
        if (!code)
                code = curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
        return code ? code : curl_easy_setopt(curl, CURLOPT_URL, url);
}

int transfer_start(struct transfer *transfer, const char *method, const char *url, curl_off_t size,
                   cloche_error *error)
{
        TRY(redactor_create(transfer->credential ? transfer->credential->matcher : NULL, CLOCHE_NO_LIMIT,
                            buffer_sink, &transfer->body, &transfer->redactor, error));
        if (!(transfer->client = client_borrow(pool_of(transfer))))
                return fail_memory(error);
        transfer->curl = transfer->client->curl;
        transfer->gathering = size > 0 && size <= SMALL_BODY && !same(method, "HEAD");
        transfer->give_up = NEVER;
        if (describe_request(transfer, method, url, size) ||
            curl_multi_add_handle(transfer->client->multi, transfer->curl))
                return fail_memory(error);
        return 0;
}

static void drop_answer(struct transfer *transfer)
{
        buffer_release(&transfer->body);
        if (transfer->overdraft)
                total_overdraft -= transfer->overdraft;
        transfer->overdraft = 0;
}

static void finish(struct transfer *transfer, CURLcode result)
{
        /* After a failure, what the redactor holds may be the start of the secret. */
        if (!result && cloche_redactor_finish(transfer->redactor, NULL) < 0)
                result = CURLE_OUT_OF_MEMORY;
        /* Nobody will get the rest of it, and others may need the room. */
        if (result && !transfer->upload_ended)
                drop_answer(transfer);
        transfer->result = result;
        transfer->done = true;
}

/* A worker that has closed its side may have left, or may still listen; it gets a bounded time, unless it
 * has reset the connection. */
static void check_on_worker(struct transfer *transfer)
{
        struct pollfd worker = { .fd = transfer->worker, .events = POLLRDHUP };

        if (poll(&worker, 1, 0) > 0 && transfer->give_up == NEVER)
                transfer->give_up = clock_now() + transfer->settings->patience;
        if (worker.revents & POLLHUP || clock_now() > transfer->give_up)
                finish(transfer, CURLE_ABORTED_BY_CALLBACK);
}

static void advance_until(struct transfer *transfer, bool (*reached)(const struct transfer *))
{
        CURLM *multi = transfer->client->multi;
        int running, left, events;

        if (transfer->paused && !transfer->done) {
                transfer->paused = false;
                CURLcode code = curl_easy_pause(transfer->curl, CURLPAUSE_CONT);
                if (code)
                        return finish(transfer, code);
        }
        while (!transfer->done && !reached(transfer)) {
                if (curl_multi_perform(multi, &running))
                        return finish(transfer, CURLE_OUT_OF_MEMORY);
                if (!running)
                        return finish(transfer, curl_multi_info_read(multi, &left)->data.result);
                if (!reached(transfer) &&
                    (curl_multi_poll(multi, NULL, 0, CHECK_MILLISECONDS, &events) || !events))
                        check_on_worker(transfer);
        }
}

static bool has_taken_upload(const struct transfer *transfer)
{
        return !transfer->upload.size;
}

static bool has_head(const struct transfer *transfer)
{
        return transfer->has_head;
}

static bool has_body(const struct transfer *transfer)
{
        return transfer->body.size;
}

void transfer_upload(struct transfer *transfer, struct bytes data)
{
        if (transfer->gathering)
                return buffer_append(&transfer->small_body, data.data, data.size);
        transfer->upload = data;
        advance_until(transfer, has_taken_upload);
        transfer->upload.size = 0;
}

void transfer_await_head(struct transfer *transfer)
{
        if (transfer->small_body.exhausted)
                return finish(transfer, CURLE_OUT_OF_MEMORY);
        if (transfer->gathering)
                curl_easy_setopt(transfer->curl, CURLOPT_POSTFIELDS, transfer->small_body.data);
        transfer->upload_ended = true;
        advance_until(transfer, has_head);
}

void transfer_await_body(struct transfer *transfer)
{
        advance_until(transfer, has_body);
}

void transfer_release(struct transfer *transfer)
{
        if (transfer->client)
                client_return(pool_of(transfer), transfer->client);
        curl_slist_free_all(transfer->headers);
        cloche_redactor_free(transfer->redactor);
        buffer_release(&transfer->small_body);
        drop_answer(transfer);
}
