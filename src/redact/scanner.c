#include "redact/scanner.h"

#include "base/arena.h"

struct literal {
        struct bytes text;
        uint32_t *borders;
};

struct matcher {
        struct arena arena;
        LIST(struct literal) literals;
};

static uint32_t step(const struct literal *literal, uint32_t depth, char byte)
{
        while (depth && literal->text.data[depth] != byte)
                depth = literal->borders[depth];
        return depth + (literal->text.data[depth] == byte);
}

int matcher_create(const struct bytes *values, size_t count, struct matcher **matcher, cloche_error *error)
{
        *matcher = NULL;
        if (!count)
                return 0;
        scoped(matcher_free_pointer) struct matcher *made = calloc(1, sizeof *made);
        if (!made)
                return fail_memory(error);
        for (size_t i = 0; i < count; i++) {
                struct literal literal = { { arena_copy(&made->arena, values[i]), values[i].size },
                                           arena_allocate(&made->arena, 4 * (values[i].size + 1)) };

                TRY(arena_check(&made->arena, 0, error));
                for (size_t at = 1; at < literal.text.size; at++)
                        literal.borders[at + 1] = step(&literal, literal.borders[at], literal.text.data[at]);
                if (literal.text.size)
                        list_add(&made->arena, &made->literals, literal);
        }
        TRY(arena_check(&made->arena, 0, error));
        *matcher = take(made);
        return 0;
}

void matcher_free(struct matcher *matcher)
{
        if (matcher)
                arena_release(&matcher->arena);
        free(matcher);
}

void scanner_start(struct scanner *scanner, const struct matcher *matcher)
{
        *scanner = (struct scanner){ .matcher = matcher };
}

void scanner_release(struct scanner *scanner)
{
        buffer_release(&scanner->runs.buffer);
        free(scanner->depths);
}

int scanner_feed(struct scanner *scanner, struct bytes text, bool last, cloche_error *error)
{
        size_t count = scanner->matcher->literals.count;

        (void)last;
        if (!scanner->depths && !(scanner->depths = calloc(count + 1, sizeof *scanner->depths)))
                return fail_memory(error);
        for (size_t at = 0; at < text.size; at++) {
                uint64_t end = ++scanner->position;

                for (size_t i = 0; i < count; i++) {
                        const struct literal *literal = &scanner->matcher->literals.items[i];
                        uint32_t depth = step(literal, scanner->depths[i], text.data[at]);

                        if (depth == literal->text.size) {
                                runs_add(&scanner->runs, (struct run){ end - depth, end });
                                depth = literal->borders[depth];
                        }
                        scanner->depths[i] = depth;
                }
        }
        return buffer_check(&scanner->runs.buffer, error);
}

uint64_t scanner_settled(const struct scanner *scanner)
{
        uint32_t depth = 0;

        for (size_t i = 0; i < scanner->matcher->literals.count; i++)
                depth = MAX(depth, scanner->depths[i]);
        return scanner->position - depth;
}

bool scanner_may_echo(const struct scanner *scanner)
{
        for (size_t i = 0; i < scanner->matcher->literals.count; i++)
                if (scanner->depths[i] > 3 ||
                    4 * (size_t)scanner->depths[i] >= scanner->matcher->literals.items[i].text.size)
                        return false;
        return true;
}

bool scanner_suspects(const struct matcher *matcher, struct bytes text)
{
        list_each (literal, &matcher->literals)
                if (memmem(text.data, text.size, literal->text.data, literal->text.size))
                        return true;
        return false;
}
