/* Stores a writable image, with what its worker changed, as a new one. */
#pragma once

#include "launch/sandbox.h"

/* Once the sandbox's processes have ended. Fails if a changed file holds one of its secrets. */
int commit_image(const struct sandbox *sandbox, cloche_error *error);
