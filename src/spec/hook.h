/* The one call that the command makes into the library and that cloche.h does not offer. */
#pragma once

#include "base/text.h"
#include "cloche.h"

/* Lets each launch of this spec clone the calling process, which saves the supervisor's exec. Only for a
 * program with one thread. `process_text` is the memory of its arguments and environment, for the copy to
 * wipe. `before_start`, which may be NULL, is called when all is checked and hashed, which may take long, and
 * nothing is started yet. */
void spec_allow_fork(cloche_spec *spec, struct bytes process_text, void (*before_start)(void));
