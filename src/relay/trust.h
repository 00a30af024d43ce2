/* The files through which a worker's programs trust the launch's authority. */
#pragma once

#include "network/protocol.h"

/* Closes each file as soon as it is whole, since that lets its readers go on. */
int trust_write(struct trust_files *files, cloche_error *error);
