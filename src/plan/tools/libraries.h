/* The shared libraries that a program finds by paths of its own. */
#pragma once

#include "base/arena.h"

/* Its loader, and what it and its libraries find through their run paths, as the loader will spell them. The
 * system's are left out. A worker may have written the program, so only files that are ELF objects count. */
string_list own_libraries(struct arena *arena, const char *program);
