#include "brute_force.h"

#include "redact/cells.h"
#include "redact/dump.h"

static bool match_ends[TEXT_ROOM];

static bool ends_wrapped_line(struct bytes text, size_t last)
{
        size_t digits = 0;

        while (digits <= last && text.data[last - digits] != '.' &&
               (is_plain(text.data[last - digits]) || text.data[last - digits] == '+' ||
                text.data[last - digits] == '/'))
                digits++;
        bool is_hex = strspn(text.data + last + 1 - digits, "0123456789abcdefABCDEF") >= digits;
        return !match_ends[last] && (digits == 60 || digits == 76 || (digits == 64 && !is_hex));
}

/* A view of the text. Each of its bytes stands from `places` to `ends` there. */
struct seen {
        char bytes[TEXT_ROOM];
        size_t places[TEXT_ROOM], ends[TEXT_ROOM], size;
        size_t breaks[TEXT_ROOM];  /* before it: 1 for a line break, more for what no match crosses */
        size_t columns[TEXT_ROOM]; /* in a dump, where the column of text after its row starts; or 0 */
};

static void see(struct seen *seen, char byte, size_t place, size_t end)
{
        seen->bytes[seen->size] = byte;
        seen->places[seen->size] = place;
        seen->columns[seen->size] = 0;
        seen->ends[seen->size++] = end;
        seen->breaks[seen->size] = 0;
}

static void see_dumped(struct trial *trial, enum view view, struct seen *seen, struct dump *dump, size_t at,
                       size_t *row)
{
        char byte = at < trial->text.size ? trial->text.data[at] : '\n';
        struct dump_step step = dump_take(dump, byte, at);

        for (size_t i = 0; i < step.size; i++) {
                bool swaps = view == VIEW_SWAPPED;
                char value = (char)(dump_value(dump, step.size) >> 8 * (swaps ? i : step.size - 1 - i));

                if (swaps ? !dump->may_be_swapped : dump->is_octal)
                        seen->breaks[seen->size] += 2;
                else if (value != '\r')
                        see(seen, value, dump->places[swaps ? 0 : 2 * i],
                            dump->places[swaps ? dump_group_digits(dump, step.size) - 1 : 2 * i + 1] + 1);
        }
        seen->breaks[seen->size] += step.breaks_off ? 2 : 0;
        trial->in_column[at] = dump->phase == DUMP_COLUMN;
        trial->ends_column[at] = !trial->in_column[at];
        for (; *row < seen->size && (trial->in_column[at] || step.breaks_off || byte == '\n'); ++*row)
                seen->columns[*row] = trial->in_column[at] ? at : 0;
}

static void see_listed(struct seen *seen, struct hex_list *list, char byte, size_t at)
{
        enum list_step step = hex_list_take(list, byte, at);

        if (step == LIST_HAS_BYTE && list->value != '\r')
                see(seen, (char)list->value, list->place, at + 1);
        seen->breaks[seen->size] += step == LIST_BREAKS_OFF ? 2 : 0;
}

static void see_spread(struct seen *seen, struct cells *cells, char byte, size_t at)
{
        enum list_step step = cells_take(cells, byte, at);

        seen->breaks[seen->size] += step == LIST_BREAKS_OFF || step == LIST_STARTS_ANEW ? 2 : 0;
        if ((step == LIST_HAS_BYTE || step == LIST_STARTS_ANEW) && cells->value != '\r')
                see(seen, (char)cells->value, cells->place, at + 1);
}

static void look(struct trial *trial, enum view view, struct seen *seen)
{
        enum colour_state colour = IN_TEXT;
        struct dump dump = { 0 };
        struct hex_list list = { 0 };
        struct cells cells = { 0 };
        size_t row = 0;

        seen->size = seen->breaks[0] = 0;
        for (size_t at = 0; at < trial->text.size; at++) {
                char byte = trial->text.data[at], *last = &seen->bytes[seen->size - (seen->size > 0)];

                if (view != VIEW_RAW && !is_visible(&colour, byte))
                        continue;
                if (view == VIEW_LISTED)
                        see_listed(seen, &list, byte, at);
                else if (view == VIEW_CELLS)
                        see_spread(seen, &cells, byte, at);
                else if (view >= VIEW_DECODED)
                        see_dumped(trial, view, seen, &dump, at, &row);
                else if (view == VIEW_UNWRAPPED && byte == '\n')
                        seen->breaks[seen->size]++;
                else if (view != VIEW_NAMED || is_plain(byte))
                        see(seen, byte, at, at + 1);
                else if (!seen->size || is_plain(*last))
                        see(seen, byte == '\n' ? '\n' : ' ', at, at + 1);
                else if (byte == '\n')
                        *last = '\n';
        }
        if (view == VIEW_DECODED || view == VIEW_SWAPPED)
                see_dumped(trial, view, seen, &dump, trial->text.size, &row);
}

static void hide(struct trial *trial, size_t start, size_t end)
{
        memset(trial->hidden + start, true, end - start);
}

static void hide_token_ends(struct trial *trial, size_t end)
{
        for (size_t i = 0; i < trial->matcher->ends.count; i++) {
                struct bytes token = part_bytes(&trial->matcher->ends.parts[trial->matcher->ends.tokens[i]]);

                for (size_t at = end;
                     at && token.size && trial->text.data[at - 1] == token.data[--token.size];) {
                        trial->hidden[--at] = true;
                        if (trial->starts_write[at])
                                break;
                }
        }
}

/* The bytes of `seen` from `first` to `last` are a match. */
static void hide_match(struct trial *trial, enum view view, const struct seen *seen, uint8_t form,
                       size_t first, size_t last)
{
        const char *text = trial->text.data;
        size_t start = seen->places[first], end = seen->ends[last], trimmed = end;

        if (form == FORM_FRAMED)
                return view == VIEW_VISIBLE ? hide(trial, seen->places[first + 1], seen->ends[last - 1])
                                            : (void)0;
        if (view == VIEW_NAMED) {
                for (first = last; is_plain(seen->bytes[first - 1]);)
                        first--;
                return hide(trial, seen->places[first], end);
        }
        if (view >= VIEW_DECODED) {
                for (size_t at = seen->columns[last]; at && !trial->ends_column[at]; at++)
                        trial->hidden[at] |= trial->in_column[at];
                return hide(trial, start, end);
        }
        for (size_t i = first + 1; i <= MIN(first + 3, last); i++)
                if (seen->breaks[i] && !ends_wrapped_line(trial->text, seen->places[i - 1]))
                        start = seen->places[i];
        match_ends[end - 1] = true;
        while (text[end - 1] == '\n' && trimmed > start &&
               (text[trimmed - 1] == '\n' || text[trimmed - 1] == '\r'))
                trimmed--;
        hide(trial, start, trimmed > start ? trimmed : end);
        if (form == FORM_END)
                hide_token_ends(trial, end);
}

static void hide_occurrences(struct trial *trial, enum view view, const struct seen *seen, struct bytes text,
                             uint8_t form, size_t least)
{
        for (const char *at = seen->bytes;
             (at = memmem(at, seen->size - (size_t)(at - seen->bytes), text.data, least)); at++) {
                size_t first = (size_t)(at - seen->bytes), size = 1;

                while (size < text.size && first + size < seen->size && at[size] == text.data[size] &&
                       seen->breaks[first + size] < 2)
                        if (++size >= least && size < text.size)
                                hide_match(trial, view, seen, form, first, first + size - 1);
                if (size == text.size)
                        hide_match(trial, view, seen, form, first, first + size - 1);
        }
}

static void hide_all(struct trial *trial)
{
        static struct seen seen;
        char room[LONGEST_PATTERN + 1];

        memset(trial->hidden, false, trial->text.size);
        memset(trial->in_column, false, trial->text.size);
        memset(trial->ends_column, false, trial->text.size);
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                struct patterns patterns = trial->matcher->entrances[view].patterns;

                look(trial, view, &seen);
                for (size_t i = 0; i < patterns.count; i++) {
                        struct pattern pattern = patterns.items[i];

                        pattern_write(&pattern, patterns.parts, room, LONGEST_PATTERN);
                        hide_occurrences(trial, view, &seen, (struct bytes){ room, pattern.size },
                                         pattern.form, pattern.beginning ? pattern.beginning : pattern.size);
                }
                for (size_t i = 0; view == VIEW_RAW && i < trial->secret_count; i++)
                        hide_occurrences(trial, view, &seen, trial->secrets[i], FORM_RAW,
                                         trial->secrets[i].size);
        }
}

void expect(struct trial *trial, uint64_t limit, struct buffer *output)
{
        /* The first pass finds where matches end, on which their starts depend. */
        memset(match_ends, false, sizeof match_ends);
        for (int pass = 0; pass < 2; pass++)
                hide_all(trial);
        for (size_t at = 0; at < MIN(trial->text.size, limit); at++)
                if (!trial->hidden[at])
                        buffer_append(output, trial->text.data + at, 1);
                else if (!at || !trial->hidden[at - 1])
                        buffer_format(output, REDACTED);
        output->size = MIN(output->size, limit);
}
