/* Long output for a terminal goes through the user's pager. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct pager {
        FILE *pipe; /* NULL until there is output, and without a pager */
        bool is_wanted;
};

/* A cloche_sink, which writes to standard output unless the pager `is_wanted`. */
int pager_sink(void *pager, const void *data, size_t size);

/* Waits until the user leaves it. */
void pager_close(struct pager *pager);
