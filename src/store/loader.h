/* What the library and the helper cloche-image agree on.
 *
 * The helper unpacks each image of an archive into FOLDER/root below its work directory. It writes one JSON
 * object a line: {"step", "done", "total"} any number of times, and then either {"error", "number"} or
 * {"images": [{"folder", "digest", "names", "env", "size"}]}. */
#pragma once

enum {
        LOADER_ARCHIVE,
        LOADER_REPORTS,
        LOADER_MESSAGES,
        LOADER_WORK,
        LOADER_FD_COUNT,
};

#define IMAGE_ROOT "root"
#define DIGEST_PREFIX "sha256:"
