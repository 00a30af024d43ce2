#include "redact/forms.h"

#include "base/scoped.h"
#include "base/span.h"

#define BASE64(last_two, ...)                                                               \
        {                                                                                   \
                VIEW_UNWRAPPED, encode_base64, .digits = ALPHANUMERIC last_two, __VA_ARGS__ \
        }
#define ESCAPED(...)                                      \
        {                                                 \
                VIEW_VISIBLE, encode_escaped, __VA_ARGS__ \
        }

#define UNSAFE " \"<>\\^`{|}[]"
#define RESERVED UNSAFE "%#?/:@$&+,;="
#define PERCENT(format, ...) ESCAPED(.ascii = format, .byte = format, .punctuation = __VA_ARGS__)

#define BLANKS "\n\\n \r\\r \t\\t "
#define BACKSLASH BLANKS "\\\\\\ "
#define JSON BACKSLASH "\b\\b \f\\f \"\\\" "
#define C_CONTROLS BACKSLASH "\a\\a \b\\b \f\\f \v\\v "
#define C_STRING C_CONTROLS "\"\\\" "
#define XML "&&amp; <&lt; >&gt; "
#define GO_JSON                                                                            \
        .ascii = "\\uLLLL", .unicode = "\\uLLLL", .byte = "\\ufffd", .punctuation = "<>&", \
        .keeps_printable = true, .keeps_delete = true, .loses_bytes = true

static const struct form singles[] = {
        [FORM_RAW] = { VIEW_RAW, .encode = encode_raw },
        [FORM_VISIBLE] = { VIEW_VISIBLE, .encode = encode_visible },
        [FORM_END] = { VIEW_VISIBLE, .encode = encode_raw },
        [FORM_NAMED] = { VIEW_NAMED, .encode = encode_raw },
        [FORM_FRAMED] = { VIEW_VISIBLE, .encode = encode_raw },
        [FORM_STRICT_PERCENT] = { VIEW_VISIBLE, .encode = encode_strict_percent },
        [FORM_WORDS] = { VIEW_VISIBLE, .encode = encode_words },
        [FORM_SPACES] = { VIEW_VISIBLE, .encode = encode_spaces },
        [FORM_TRACED_WORDS] = { VIEW_VISIBLE, .encode = encode_traced_words },
        [FORM_DUMPED] = { VIEW_VISIBLE, .encode = encode_dumped },
};

static const struct form encodings[] = {
        { VIEW_VISIBLE, encode_backslashed, .splits_characters = true }, /* traced [[ a == "$S" ]] */
        { VIEW_UNWRAPPED, encode_hex, .digits = "0123456789abcdef" },
        { VIEW_UNWRAPPED, encode_hex, .digits = "0123456789ABCDEF" },
        BASE64("+/", .offset = 0),
        BASE64("+/", .offset = 1),
        BASE64("+/", .offset = 2),
        BASE64("+/", .padding = "="),
        BASE64("-_", .padding = ""),
};

static const struct form url_encodings[] = {
        BASE64("-_", .offset = 0),
        BASE64("-_", .offset = 1),
        BASE64("-_", .offset = 2),
};

static const struct form escapes[] = {
        PERCENT("%HH", RESERVED "!'()*"),                 /* RFC 3986, curl */
        PERCENT("%LL", RESERVED "!'()*"),                 /* the same in lower case */
        PERCENT("%HH", RESERVED "!'()*", .named = " +"),  /* Python's and Go's queries */
        PERCENT("%HH", RESERVED "!'()*~", .named = " +"), /* PHP */
        PERCENT("%HH", RESERVED "!'()~", .named = " +"),  /* URLSearchParams, Java */
        PERCENT("%LL", RESERVED "'~", .named = " +"),     /* .NET */
        PERCENT("%HH", RESERVED),                         /* encodeURIComponent, jq */
        PERCENT("%HH", UNSAFE "%"),                       /* encodeURI */
        PERCENT("%HH", UNSAFE "%#?:@$&+,;=!'()*"),        /* Python's quote */
        PERCENT("%HH", UNSAFE "%#?/,;!'()*"),             /* Go's paths */
        PERCENT("%HH", UNSAFE "%#?/:@!'()*"),             /* Go's passwords */
        PERCENT("%HH", UNSAFE "#?/:@;="),                 /* a browser's passwords */

        ESCAPED(.named = JSON, .ascii = "\\uLLLL", .keeps_delete = true), /* Node */
        ESCAPED(.named = JSON, .ascii = "\\uHHHH", .keeps_delete = true), /* Jansson, Jackson */
        ESCAPED(.named = JSON, .ascii = "\\uLLLL"),                       /* jq */
        ESCAPED(.named = JSON, .ascii = "\\uLLLL", .unicode = "\\uLLLL", .byte = "\\udcLL"), /* Python */
        ESCAPED(.named = JSON "/\\/", .ascii = "\\uLLLL", .unicode = "\\uLLLL"),             /* PHP */
        ESCAPED(.named = JSON, GO_JSON),                                                     /* Go */
        ESCAPED(.named = BACKSLASH "\"\\\"", GO_JSON), /* Go before 1.22 */
        ESCAPED(.named = BACKSLASH "\b\\b \f\\f", .ascii = "\\uHHHH", .unicode = "\\uHHHH",
                .punctuation = "\"&'+<>`"), /* .NET */

        ESCAPED(.named = C_STRING, .ascii = "\\xLL", .unicode = "\\uLLLL", .byte = "\\xLL",
                .keeps_printable = true),                                                    /* Go's %q */
        ESCAPED(.named = C_STRING, .ascii = "\\xLL", .unicode = "\\uLLLL", .byte = "\\xLL"), /* Go's %+q */
        ESCAPED(.named = C_STRING, .ascii = "\\OOO"),                                        /* C */
        ESCAPED(.named = C_STRING, .ascii = "\\OOO", .byte = "\\OOO"),
        ESCAPED(.named = C_STRING, .ascii = "\\xLL", .byte = "\\xLL"),
        ESCAPED(.named = C_STRING "'\\'", .ascii = "\\OOO", .byte = "\\OOO"),
        ESCAPED(.named = BACKSLASH, .ascii = "\\xLL"), /* Python's repr, of text and of bytes */
        ESCAPED(.named = BACKSLASH "'\\'", .ascii = "\\xLL"),
        ESCAPED(.named = BACKSLASH, .ascii = "\\xLL", .byte = "\\xLL"),
        ESCAPED(.named = BACKSLASH "'\\'", .ascii = "\\xLL", .byte = "\\xLL"),

        ESCAPED(.named = XML),
        ESCAPED(.named = XML "\"&quot;"),
        ESCAPED(.named = XML "\"&quot; '&apos;"),
        ESCAPED(.named = XML "\"&quot; '&#39;"),
        ESCAPED(.named = XML "\"&quot; '&#039;"),                                    /* PHP */
        ESCAPED(.named = XML "\"&quot; '&#x27;"),                                    /* Python's html */
        ESCAPED(.named = XML "\"&quot; \n&#10; \r&#13; \t&#9;"),                     /* attributes */
        ESCAPED(.named = XML "\"&quot; \n&#10; \r&#13; \t&#09;"),                    /* ElementTree's */
        ESCAPED(.named = XML "\"&quot; \n&#10; \r&#13; \t&#09;", .unicode = "&#D;"), /* the same in ASCII */
        ESCAPED(.named = XML, .unicode = "&#D;"),
        ESCAPED(.named = XML "\"&quot; \n&#10; \r&#13; \t&#9;", .unicode = "&#xX;"), /* libxml2 */
        ESCAPED(.named = XML "\r&#13;", .unicode = "&#xX;"),
        ESCAPED(.named = XML "\"&#34; '&#39;"),                         /* Go's html */
        ESCAPED(.named = XML "\"&#34; '&#39; \n&#xA; \r&#xD; \t&#x9;"), /* Go's xml */

        ESCAPED(.named = "''\\''"),                                    /* bash's set -x */
        ESCAPED(.named = C_CONTROLS "'\\' \033\\E", .ascii = "\\OOO"), /* its $'...' */
        ESCAPED(.named = C_CONTROLS "'\\' \033\\E", .ascii = "\\OOO", .byte = "\\OOO"),
        ESCAPED(.named = "\"\\\" $\\$ `\\` \\\\\\"), /* its export -p */
        ESCAPED(.named = "''\"'\"'"),                /* dash, shlex */
};

/* Bash's other uses of backslashes. Most values need none of these forms. */
static const struct form backslashes[] = {
        { VIEW_VISIBLE, encode_backslashed, .splits_characters = false },     /* traced [[ a == "$S" ]] */
        { VIEW_VISIBLE, encode_backslashed, .backslashed = "$()*+.?[\\^{|" }, /* traced [[ a =~ "$S" ]] */
        { VIEW_VISIBLE, encode_backslashed, .backslashed = " !\"$&'()*,;<>?[\\]^`{|}" }, /* printf %q */
};

enum {
        FIRST_ENCODING = COUNT(singles),
        FIRST_URL_ENCODING = FIRST_ENCODING + COUNT(encodings),
        FIRST_ESCAPE = FIRST_URL_ENCODING + COUNT(url_encodings),
        FIRST_BACKSLASH = FIRST_ESCAPE + COUNT(escapes),
        FORM_COUNT = FIRST_BACKSLASH + COUNT(backslashes),
};

const struct form *form_at(uint8_t number)
{
        if (number < FIRST_ENCODING)
                return &singles[number];
        if (number < FIRST_URL_ENCODING)
                return &encodings[number - FIRST_ENCODING];
        if (number < FIRST_ESCAPE)
                return &url_encodings[number - FIRST_URL_ENCODING];
        return number < FIRST_BACKSLASH ? &escapes[number - FIRST_ESCAPE]
                                        : &backslashes[number - FIRST_BACKSLASH];
}

uint8_t form_count(void)
{
        return FORM_COUNT;
}

bool form_spells(const struct form *form)
{
        _Static_assert(COUNT(singles) + COUNT(escapes) + COUNT(backslashes) < 64,
                       "each has a bit in a form_set");
        return form == &singles[FORM_RAW] || form == &singles[FORM_VISIBLE] ||
               form->encode == encode_escaped || form->encode == encode_backslashed ||
               form->encode == encode_strict_percent;
}

enum {
        SAMPLE_SIZE = 64,
        /* No byte's escape is longer than six. */
        ESCAPED_SAMPLE_SIZE = 6 * SAMPLE_SIZE,
};

/* What escapes may change in `value`, each ASCII character once. False if that is too much. */
static bool take_sample(struct bytes value, struct writer *sample)
{
        for (size_t at = 0; at < value.size; at++) {
                char byte = value.data[at];
                bool ends_wide = at && value.data[at - 1] & 0x80;

                if (!(byte & 0x80) && !ends_wide &&
                    (is_plain(byte) || memchr(sample->data, byte, sample->size)))
                        continue;
                if (writer_is_full(sample))
                        return false;
                sample->data[sample->size++] = byte;
        }
        return true;
}

#define UNCHANGED (UINT64_C(1) << 63)

static bool are_same(struct bytes a, struct bytes b)
{
        return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void find_likeness(struct bytes sample, struct likeness *likeness)
{
        _Static_assert(COUNT(escapes) <= MOST_ESCAPES, "each escape has a bit");
        char texts[COUNT(escapes) * ESCAPED_SAMPLE_SIZE], *unused = texts;
        struct bytes distinct[COUNT(escapes) + 1] = { sample };
        uint64_t groups[COUNT(escapes) + 1] = { UNCHANGED };
        size_t distinct_count = 1;

        for (size_t form = 0; form < COUNT(escapes); form++) {
                struct writer writer = { .data = unused, .capacity = ESCAPED_SAMPLE_SIZE };
                size_t i = 0;

                escapes[form].encode(&escapes[form], sample, &writer);
                while (i < distinct_count && !are_same(distinct[i], (struct bytes){ unused, writer.size }))
                        i++;
                likeness->of[form] = groups[i];
                groups[i] |= UINT64_C(1) << form;
                if (i < distinct_count) {
                        explicit_bzero(unused, writer.size);
                        continue;
                }
                distinct[distinct_count++] = (struct bytes){ unused, writer.size };
                unused += writer.size;
        }
        explicit_bzero(texts, (size_t)(unused - texts));
}

/* Two escapes agree on a value if they agree on its sample, and on a sample of ASCII if on each character. */
static void recall_likeness(struct bytes sample, struct escapes_memo *memo, struct likeness *likeness)
{
        memset(likeness, 0xff, sizeof *likeness);
        for (size_t at = 0; at < sample.size; at++) {
                unsigned char byte = (unsigned char)sample.data[at];

                if (byte >= COUNT(memo->characters))
                        return find_likeness(sample, likeness);
                if (!memo->is_known[byte]) {
                        find_likeness((struct bytes){ sample.data + at, 1 }, &memo->characters[byte]);
                        memo->is_known[byte] = true;
                }
                for (size_t form = 0; form < COUNT(escapes); form++)
                        likeness->of[form] &= memo->characters[byte].of[form];
        }
}

static size_t add_distinct_escapes(uint8_t *forms, size_t count, struct bytes sample,
                                   struct escapes_memo *memo)
{
        struct likeness likeness;

        recall_likeness(sample, memo, &likeness);
        for (size_t form = 0; form < COUNT(escapes); form++)
                if (!likeness.of[form])
                        forms[count++] = (uint8_t)(FIRST_ESCAPE + form);
        return count;
}

static bool backslashes_differ(const struct form *form, struct bytes value)
{
        for (size_t at = 0; at < value.size; at++)
                if (form->backslashed
                            ? !is_alphanumeric(value.data[at]) && is_one_of(value.data[at], form->backslashed)
                            : value.data[at] & 0x80)
                        return true;
        return false;
}

/* Base64's last two digits have five set bits in a row, which few ASCII characters can give. */
static bool alphabets_differ(struct bytes value)
{
        for (size_t at = 0; at < value.size; at++)
                if (value.data[at] & 0x80 || (value.data[at] & 0x3e) == 0x3e)
                        return true;
        return false;
}

static bool is_all_alphanumeric(struct bytes value)
{
        for (size_t at = 0; at < value.size; at++)
                if (!is_alphanumeric(value.data[at]))
                        return false;
        return true;
}

static size_t add_range(uint8_t *forms, size_t count, int first, int end)
{
        while (first < end)
                forms[count++] = (uint8_t)first++;
        return count;
}

size_t forms_of(struct bytes value, struct escapes_memo *memo, uint8_t *forms)
{
        _Static_assert((int)FORM_COUNT <= MOST_FORMS, "every form has room");
        size_t count = add_range(forms, 0, FIRST_ENCODING, FIRST_URL_ENCODING);
        const char *end = value.data + value.size;
        char text[SAMPLE_SIZE];
        struct writer sample = { .data = text, .capacity = sizeof text };

        if (is_all_alphanumeric(value))
                return count;
        const bool has_colour = memchr(value.data, ESCAPE, value.size);

        forms[count++] = FORM_STRICT_PERCENT;
        if (has_colour)
                forms[count++] = FORM_DUMPED;
        /* Colour would make the sample's characters depend on their neighbours. */
        if (has_colour || !take_sample(value, &sample))
                count = add_range(forms, count, FIRST_ESCAPE, FIRST_BACKSLASH);
        else
                count = add_distinct_escapes(forms, count, (struct bytes){ text, sample.size }, memo);
        if (alphabets_differ(value))
                count = add_range(forms, count, FIRST_URL_ENCODING, FIRST_ESCAPE);
        for (size_t i = 0; i < COUNT(backslashes); i++)
                if (backslashes_differ(&backslashes[i], value))
                        forms[count++] = (uint8_t)(FIRST_BACKSLASH + i);
        /* White space at an end would take a neighbouring space along; the trimmed part has these forms. */
        if (bytes_trim(value).size == value.size && skip_to(value.data, end, " \t\n") < end)
                count = add_range(forms, count, FORM_WORDS, FORM_TRACED_WORDS + 1);
        explicit_bzero(text, sizeof text);
        return count;
}
