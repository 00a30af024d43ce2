/* One request to an upstream. It advances only while one of these calls waits for it, and that is the
 * back-pressure in both directions. */
#pragma once

#include "relay/dial.h"

enum {
        UNKNOWN_SIZE = -1,
        /* How often a thread that waits looks whether the worker has left. */
        CHECK_MILLISECONDS = 500,
};

struct transfer {
        /* Set by the owner. */
        const struct settings *settings;
        const struct credential *credential; /* NULL for the allowlist's proxy */
        int worker;
        struct dial dial;
        struct curl_slist *headers;

        struct client *client;
        CURL *curl;
        cloche_redactor *redactor;
        struct buffer small_body;
        struct bytes upload;
        bool gathering, upload_ended, paused;
        size_t head_size, overdraft;
        uint64_t give_up;

        /* What has arrived. `body` is redacted, and the owner drops what it has passed on. */
        bool has_head, done;
        CURLcode result;
        struct buffer body;
};

/* `size` is that of the request's body. */
int transfer_start(struct transfer *transfer, const char *method, const char *url, curl_off_t size,
                   cloche_error *error);

/* Returns when the upstream has taken `data`, or will take no more. */
void transfer_upload(struct transfer *transfer, struct bytes data);

/* Ends the upload. Each returns when its part has arrived, or the transfer is done. */
void transfer_await_head(struct transfer *transfer);
void transfer_await_body(struct transfer *transfer);

void transfer_release(struct transfer *transfer);
