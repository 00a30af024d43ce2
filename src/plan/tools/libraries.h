/* The shared libraries that a program finds by paths of its own. */
#pragma once

#include "base/arena.h"

/* Returns the program's loader, and the libraries that it finds through run paths, spelled as the loader
 * will spell them. The system's are left out. A worker may have written the program, so only ELF objects
 * count. */
string_list own_libraries(struct arena *arena, const char *program);
