/* Most forms write each character of a value on its own. This reads such a form backwards: from a text to the
 * characters that it may spell, and the forms that spell them so. The encoders alone say what those are. */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "redact/forms.h"

enum {
        LONGEST_SPELLING = sizeof "\\ud83d\\ude00" - 1,
        LONGEST_CHARACTER = 4,
};

/* Some of the forms that spell, one bit each. */
typedef uint64_t form_set;

/* A way to write one byte. */
struct spelling {
        uint64_t text; /* a 1, and then its bytes */
        form_set forms;
        uint8_t byte;
};

/* What a text may be: those from `first` to before `end`, or the start of a longer one. */
struct spelling_range {
        const struct spelling *first, *end;
        form_set longer;
};

struct spellings {
        struct spelling_start *starts; /* a hash table of each spelling's first bytes, however many */
        uint8_t forms[sizeof(form_set) * CHAR_BIT];
        form_set all, raw;
        form_set wide; /* these write a character beyond ASCII as a whole, and not by its bytes */
};

void spellings_build(struct spellings *spellings, struct arena *arena);

/* For the last `size` bytes of `latest`. */
struct spelling_range spellings_find(const struct spellings *spellings, uint64_t latest, size_t size);

/* Which of `forms` write some character beyond ASCII as `text`. `character` gets it in UTF-8. */
form_set spellings_read_wide(const struct spellings *spellings, form_set forms, struct bytes text,
                             struct writer *character);

/* False if no more bytes can make `text` the spelling of such a character. */
bool may_start_wide_spelling(struct bytes text);
