/* Whether an image is made for this machine. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

#ifdef __aarch64__
#define HOST_ARCHITECTURE "arm64"
#else
#define HOST_ARCHITECTURE "amd64"
#endif

/* `platform` is that of a descriptor in an index, or an image's configuration: both have "os", "architecture"
 * and "variant". What it leaves out fits. */
bool platform_fits(const json_t *platform);

/* Of two that fit, whether the first runs on more processors. */
bool platform_is_plainer(const json_t *first, const json_t *second);

/* As "linux/amd64/v4". */
const char *platform_name(struct arena *arena, const json_t *platform);

/* A root file system has no configuration, so its shell is asked. */
int platform_check_root(int root, cloche_error *error);
