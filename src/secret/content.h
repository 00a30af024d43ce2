/* Secrets in the text of a settings file whose grammar is not known for sure: an env file, a shell script,
 * an INI, YAML or JSON file, a .netrc or a .pgpass. A reference such as ${TOKEN} is no secret. */
#pragma once

#include "base/arena.h"

/* Also true for what cannot be judged, such as UTF-16. */
bool text_holds_secret(struct bytes text);

/* Also true for a file that cannot be read, is above 1 MiB or is not a regular one. */
bool file_holds_secret(struct arena *arena, const char *path);

/* The file without the settings that hold a secret and without the logins in its URLs, or NULL if it holds no
 * secret. It is empty if the file cannot be judged. */
const char *file_without_secrets(struct arena *arena, const char *path);
