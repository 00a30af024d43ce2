/* A batch's output directory. Whenever the batch is killed, results.jsonl holds no name twice, and only its
 * last line may be unfinished. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define SUPERSEDED_NAME "superseded.jsonl"
#define LOGS_NAME "logs"
#define EXCHANGE_NAME "exchange"
#define KEY_NAME ".key"

/* What a job needs of it. */
struct directory {
        const char *path;
        int fd, logs;
        char key[33]; /* enters each fingerprint, so that a result cannot be used to guess an env file */
};

struct ledger {
        int lock, results;
};

/* Creates what is missing, takes the lock, and cuts off a line that was left unfinished. Unless the batch
 * resumes, there must be no results yet. `directory` has its path. */
int ledger_open(struct ledger *ledger, struct directory *directory, bool resume, cloche_error *error);
void ledger_close(struct ledger *ledger, struct directory *directory);

/* Writes all of the line, or nothing. */
int ledger_append(const struct ledger *ledger, const struct directory *directory, struct bytes line,
                  cloche_error *error);

/* Returns 1 to keep the line and 0 to retire it. */
typedef int (*ledger_judge)(void *context, struct bytes line, uint64_t offset, cloche_error *error);

/* Moves the lines that the judge retires to superseded.jsonl. */
int ledger_sift(struct ledger *ledger, const struct directory *directory, ledger_judge judge, void *context,
                cloche_error *error);

/* Creates what is missing of the path, with mode 0700 whatever the umask. */
int make_own_folder(const char *path);

/* Creates a file with mode 0600, or opens the one that is there. Follows no link. */
int open_own_file(int directory, const char *name, int flags);
