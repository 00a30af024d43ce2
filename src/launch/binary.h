/* Tells from a stream's first bytes whether it is binary, in whatever pieces they arrive. */
#pragma once

#include "base/text.h"

struct stream_head {
        size_t size;
        char data[256];
};

void head_add(struct stream_head *head, struct bytes next);

/* Only the first line counts: a log stays text whatever a program prints into it later. */
bool head_is_binary(const struct stream_head *head);
