/* Tells from its first bytes whether a stream is binary, however it is cut. */
#pragma once

#include "base/text.h"

struct stream_head {
        size_t size;
        char data[256];
};

void head_add(struct stream_head *head, struct bytes next);

/* Only the first line counts: a log stays text whatever a program prints into it later. */
bool head_is_binary(const struct stream_head *head);
