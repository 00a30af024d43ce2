/* Fills the private directory. A volume, a state folder or an earlier command may have left anything there,
 * and the supervisor can reach more than a worker, through its own descriptors. So no link is followed. */
#pragma once

#include "supervisor/protocol.h"

/* Makes the sandbox's directories ahead of the rest, and takes them off the order. */
int furnish_directories(struct supervisor_order *order, cloche_error *error);

/* Makes the sandbox's directories, secret files and seeds. */
int furnish_sandbox(const struct supervisor_order *order, cloche_error *error);

/* Makes those that a command adds. */
int furnish_command(const struct supervisor_order *sandbox, const struct command_order *command,
                    cloche_error *error);
