#include "redact/readings.h"

#include <endian.h>
#include <sys/param.h>

#include "base/scoped.h"

enum {
        HEX_BITS = 4,
        BASE64_BITS = 6,
        /* So many parts are looked at one by one. */
        MOST_MEASURED = 32,
        /* In a reading of digits, these are the forms. */
        LOWER_HEX = 1,
        UPPER_HEX = 2,
        BASE64 = 4,
        BASE64_URL = 8,
        ALIGNED = 16, /* base64 that starts with the part, and so may also end with it */
};

void reader_release(struct reader *reader)
{
        buffer_release(&reader->starts);
        buffer_release(&reader->found[0]);
        buffer_release(&reader->found[1]);
}

static struct readings readings_in(const struct buffer *buffer)
{
        return (struct readings){ (const struct reading *)buffer->data,
                                  buffer->size / sizeof(struct reading) };
}

static void keep(struct buffer *found, struct reading reading)
{
        if (reading.count && reading.forms)
                buffer_append(found, &reading, sizeof reading);
}

static const struct part *last_part(const struct reserve *reserve, const struct reading *reading)
{
        return &reserve->items[reading->first + reading->count - 1];
}

/* Up to 24 bits of a part from `bit` on, filled up with zeros; -1 if it has ended before. */
static inline int bits_of(const struct part *part, unsigned bit, unsigned width)
{
        const unsigned first = bit / CHAR_BIT, end = howmany(bit + width, CHAR_BIT);
        uint32_t bytes = 0;

        if (first >= part->size)
                return -1;
        for (unsigned at = first; at < end; at++)
                bytes = bytes << CHAR_BIT | (at < part->size ? (unsigned char)part->data[at] : 0);
        return (int)(bytes >> (CHAR_BIT * end - bit - width) & ((1U << width) - 1));
}

/* How many of the reading's parts go on with less than `value`. */
static inline uint32_t count_below(const struct reserve *reserve, const struct reading *reading,
                                   unsigned width, int value)
{
        const struct part *items = reserve->items + reading->first;
        uint32_t low = 0;

        for (uint32_t count = reading->count, half; count; count = half) {
                half = count / 2;
                low += bits_of(&items[low + half], reading->bits, width) < value ? count - half : 0;
        }
        return low;
}

/* Keeps the parts that go on with `value`. */
__attribute__((always_inline)) static inline struct reading
narrow(const struct reserve *reserve, struct reading reading, unsigned width, int value)
{
        const int low = bits_of(&reserve->items[reading.first], reading.bits, width),
                  high = reading.count > 1 ? bits_of(last_part(reserve, &reading), reading.bits, width) : low;

        if (value < low || value > high)
                return (struct reading){ 0 };
        const uint32_t below = value > low ? count_below(reserve, &reading, width, value) : 0;
        reading.first += below;
        reading.count -= below;
        if (below && bits_of(&reserve->items[reading.first], reading.bits, width) != value)
                return (struct reading){ 0 };
        if (value < high)
                reading.count = count_below(reserve, &reading, width, value + 1);
        reading.bits = (uint16_t)(reading.bits + width);
        reading.pending = 0;
        return reading;
}

static bool may_go_beyond_ascii(const struct reserve *reserve, const struct reading *reading)
{
        return reading->forms & reserve->spellings.wide &&
               bits_of(last_part(reserve, reading), reading->bits, CHAR_BIT) > SCHAR_MAX;
}

static void take_wide(const struct reserve *reserve, struct reading reading, struct bytes text,
                      struct buffer *found)
{
        char room[LONGEST_CHARACTER];
        struct writer character = { .data = room, .capacity = sizeof room };

        reading.forms = spellings_read_wide(&reserve->spellings, reading.forms, text, &character);
        for (size_t at = 0; reading.forms && reading.count && at < character.size; at++)
                reading = narrow(reserve, reading, CHAR_BIT, (unsigned char)room[at]);
        keep(found, reading);
}

static void take_spelled(const struct reserve *reserve, struct reading reading, window latest,
                         struct buffer *found)
{
        const uint64_t halves[] = { htobe64((uint64_t)(latest >> 64)), htobe64((uint64_t)latest) };
        const struct bytes text = { (const char *)halves + sizeof halves - reading.pending - 1,
                                    reading.pending + 1U };
        struct spelling_range range = spellings_find(&reserve->spellings, (uint64_t)latest, text.size);
        form_set waiting = range.longer;

        for (; range.first < range.end; range.first++) {
                struct reading next = reading;

                next.forms &= range.first->forms;
                next.took_stray |= range.first->byte > SCHAR_MAX;
                if (next.forms)
                        keep(found, narrow(reserve, next, CHAR_BIT, range.first->byte));
        }
        if (may_go_beyond_ascii(reserve, &reading)) {
                take_wide(reserve, reading, text, found);
                waiting |= may_start_wide_spelling(text) ? reserve->spellings.wide : 0;
        }
        reading.forms &= waiting;
        reading.pending++;
        if (reading.bits < CHAR_BIT * last_part(reserve, &reading)->size)
                keep(found, reading);
}

static unsigned digit_width(const struct reading *reading)
{
        return reading->forms & (LOWER_HEX | UPPER_HEX) ? HEX_BITS : BASE64_BITS;
}

/* The value of a digit. The forms that lack it are taken out of the reading. */
static int read_digit(struct reading *reading, char digit)
{
        if (digit_width(reading) == HEX_BITS) {
                reading->forms &= !is_hex_digit(digit) ? 0
                                  : is_digit(digit)    ? LOWER_HEX | UPPER_HEX
                                  : digit >= 'a'       ? LOWER_HEX
                                                       : UPPER_HEX;
                return hex_value(digit);
        }
        if (is_alphanumeric(digit))
                return is_digit(digit) ? digit - '0' + 52 : digit >= 'a' ? digit - 'a' + 26 : digit - 'A';
        const form_set alphabet = digit == '+' || digit == '/'   ? BASE64
                                  : digit == '-' || digit == '_' ? BASE64_URL
                                                                 : 0;
        reading->forms = reading->forms & alphabet ? reading->forms & (alphabet | ALIGNED) : 0;
        return digit == '+' || digit == '-' ? 62 : 63;
}

/* Whether the latest digit has reached beyond the end of the first part. */
static bool has_overrun(const struct reserve *reserve, const struct reading *reading)
{
        return reading->bits > CHAR_BIT * reserve->items[reading->first].size;
}

static void take_digit(const struct reserve *reserve, struct reading reading, char digit,
                       struct buffer *found)
{
        if (digit == '=') {
                const unsigned beyond =
                        reading.bits - CHAR_BIT * (unsigned)reserve->items[reading.first].size;

                reading.count = has_overrun(reserve, &reading) && 2U * reading.pending < beyond;
                reading.forms &= reading.forms & ALIGNED && reading.forms & BASE64 ? BASE64 | ALIGNED : 0;
                reading.pending++;
                return keep(found, reading);
        }
        const int value = read_digit(&reading, digit);
        if (reading.forms)
                keep(found, narrow(reserve, reading, digit_width(&reading), value));
}

static struct readings step(const struct reader *reader, struct readings before, window latest,
                            struct buffer *found)
{
        found->size = 0;
        for (size_t i = 0; i < before.count; i++)
                if (reader->view == VIEW_UNWRAPPED)
                        take_digit(reader->reserve, before.items[i], (char)latest, found);
                else
                        take_spelled(reader->reserve, before.items[i], latest, found);
        return readings_in(found);
}

struct readings reader_step(struct reader *reader, struct readings before, window latest)
{
        return step(reader, before, latest, &reader->found[0]);
}

/* The readings of an empty text. */
static void find_starts(struct reader *reader)
{
        const struct reserve *reserve = reader->reserve;
        const uint32_t count = reserve->count;
        struct buffer *starts = &reader->starts;

        if (reader->view == VIEW_RAW)
                return keep(starts, (struct reading){ .forms = reserve->spellings.raw, .count = count });
        if (reader->view != VIEW_UNWRAPPED) {
                keep(starts, (struct reading){ .forms = reserve->spellings.all & ~reserve->spellings.raw,
                                               .count = count });
                keep(starts, (struct reading){ .forms = reserve->spellings.dropping,
                                               .first = count,
                                               .count = reserve->copies });
                return;
        }
        keep(starts, (struct reading){ .forms = LOWER_HEX | UPPER_HEX, .count = count });
        keep(starts, (struct reading){ .forms = BASE64 | BASE64_URL | ALIGNED, .count = count });
        /* At the other alignments a part's first bits share a digit with what precedes it, and may be any. */
        for (unsigned width = 2; width < BASE64_BITS; width += 2)
                for (int value = 0; value < 1 << width; value++)
                        keep(starts,
                             narrow(reserve, (struct reading){ .forms = BASE64 | BASE64_URL, .count = count },
                                    width, value));
}

/* Most starts lead nowhere, which one search for several digits finds out sooner than one for each. */
static struct readings take_first_digits(const struct reader *reader, uint32_t digits, struct buffer *found)
{
        const struct readings starts = readings_in(&reader->starts);

        found->size = 0;
        for (size_t i = 0; i < starts.count; i++) {
                struct reading reading = starts.items[i];
                const unsigned width = digit_width(&reading);
                int value = 0;

                for (unsigned at = sizeof digits; at-- && reading.forms;)
                        value = value << width | read_digit(&reading, (char)(digits >> CHAR_BIT * at));
                if (reading.forms)
                        keep(found, narrow(reader->reserve, reading, sizeof digits * width, value));
        }
        return readings_in(found);
}

struct readings reader_start(struct reader *reader, window latest, unsigned size)
{
        if (reader->reserve && !reader->starts.size)
                find_starts(reader);
        struct readings readings = readings_in(&reader->starts);

        if (readings.count && reader->view == VIEW_UNWRAPPED && size >= sizeof(uint32_t)) {
                size -= sizeof(uint32_t);
                readings = take_first_digits(reader, (uint32_t)(latest >> CHAR_BIT * size),
                                             &reader->found[size % 2]);
        }
        while (size-- && readings.count)
                readings = step(reader, readings, latest >> CHAR_BIT * size, &reader->found[size % 2]);
        return readings;
}

size_t reader_peek(const struct reader *reader, window latest, unsigned size)
{
        scoped(reader_release) struct reader own = { .reserve = reader->reserve, .view = reader->view };

        const struct readings readings = reader_start(&own, latest, size);

        /* Without memory, the text is held back. */
        return reader_is_exhausted(&own) ? 1 : readings.count ? readings_least_size(&own, readings) : 0;
}

/* Whether a part ends before the next digit does. Its last bits may be any, and each value of them has a
 * range that starts with the shortest part. */
static bool has_last_digit(const struct reserve *reserve, struct reading rest)
{
        const unsigned width = (CHAR_BIT - rest.bits % CHAR_BIT) % CHAR_BIT;

        while (width < digit_width(&rest) && rest.count) {
                const struct part *part = &reserve->items[rest.first];

                if (CHAR_BIT * part->size == rest.bits + width)
                        return true;
                uint32_t alike = count_below(reserve, &rest, width, bits_of(part, rest.bits, width) + 1);
                rest.first += alike;
                rest.count -= alike;
        }
        return false;
}

static bool digits_match(const struct reserve *reserve, const struct reading *reading)
{
        const bool is_at_end = has_overrun(reserve, reading) && reading->forms & ALIGNED;

        if (reading->pending)
                return reading->bits == CHAR_BIT * reserve->items[reading->first].size + 2 * reading->pending;
        return (is_at_end && reading->forms & BASE64_URL) || has_last_digit(reserve, *reading);
}

static bool spellings_match(const struct reserve *reserve, const struct reading *reading)
{
        const struct part *part = &reserve->items[reading->first];

        if (reading->pending || reading->bits != CHAR_BIT * part->size)
                return false;
        /* A form that knows characters writes a byte on its own only if it belongs to none. */
        return reading->forms & ~reserve->spellings.wide || !reading->took_stray ||
               !is_utf8(part_bytes(part));
}

bool readings_match(const struct reader *reader, struct readings readings)
{
        for (size_t i = 0; i < readings.count; i++)
                if ((reader->view == VIEW_UNWRAPPED ? digits_match : spellings_match)(reader->reserve,
                                                                                      &readings.items[i]))
                        return true;
        return false;
}

static bool goes_on(const struct reader *reader, const struct reading *reading)
{
        const int left = CHAR_BIT * last_part(reader->reserve, reading)->size - reading->bits;

        if (reader->view != VIEW_UNWRAPPED)
                return left > 0;
        if (reading->count > 1)
                return true;
        if (!(reading->forms & ALIGNED))
                return left >= (int)digit_width(reading);
        return left > 0 || (reading->forms & BASE64 && left + 2 * reading->pending < 0);
}

bool readings_go_on(const struct reader *reader, struct readings readings)
{
        for (size_t i = 0; i < readings.count; i++)
                if (goes_on(reader, &readings.items[i]))
                        return true;
        return false;
}

size_t readings_least_size(const struct reader *reader, struct readings readings)
{
        size_t least = LONGEST_PART;

        for (const struct reading *reading = readings.items; reading < readings.items + readings.count;
             reading++) {
                if (reading->count > MOST_MEASURED)
                        return reader->reserve->shortest;
                for (size_t i = reading->first; i < reading->first + reading->count; i++)
                        least = MIN(least, reader->reserve->items[i].size);
        }
        return MAX(least, SHORTEST_PART);
}
