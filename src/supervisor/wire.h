/* An order across a stream socket. */
#pragma once

#include "base/wire.h"

int wire_send(int socket, wire_description describe, void *object, cloche_error *error);
int wire_receive(int socket, wire_description describe, void *object, struct arena *arena,
                 cloche_error *error);
