/* Finds the secrets in a stream. */
#pragma once

#include "redact/redact.h"
#include "redact/runs.h"

struct scanner {
        const struct matcher *matcher;
        struct queue runs;
        uint32_t *depths;
        uint64_t position;
};

void scanner_start(struct scanner *scanner, const struct matcher *matcher);
void scanner_release(struct scanner *scanner);
int scanner_feed(struct scanner *scanner, struct bytes text, bool last, cloche_error *error);
uint64_t scanner_settled(const struct scanner *scanner);
bool scanner_may_echo(const struct scanner *scanner);
bool scanner_suspects(const struct matcher *matcher, struct bytes text);
