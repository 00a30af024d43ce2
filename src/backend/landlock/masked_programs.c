#include "backend/landlock/masked_programs.h"

#include <elf.h>
#include <fts.h>

#include "base/path.h"
#include "broker/landlock/places.h"

enum {
        /* A masked folder with more files is taken to hold a program. */
        MOST_FILES = 20000,
};

static bool is_common_word(const char *word)
{
        static const char *const words[] = { "env",  "sh",     "bash",    "dash", "zsh",
                                             "perl", "python", "python3", "node", "php",
                                             "ruby", "-e",     "-eu",     "-ex",  "-w" };
        const char *name = after(word, "/usr/bin/") ?: after(word, "/bin/") ?: word;

        for (size_t i = 0; i < COUNT(words); i++)
                if (same(name, words[i]))
                        return true;
        return false;
}

/* The kernel hands a script's first line to its interpreter, which then fails to open the script. */
static bool tells_only_its_language(char *line)
{
        char *end = strchr(line, '\n'), *rest;

        if (!end)
                return false;
        *end = '\0';
        for (const char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
                if (!is_common_word(word))
                        return false;
        return true;
}

static bool is_program(const FTSENT *entry)
{
        char start[64] = "";

        if (entry->fts_info != FTS_F || !(entry->fts_statp->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
                return false;
        scoped_fd int file = open(entry->fts_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        return file < 0 || read(file, start, sizeof start - 1) < 0 || after(start, ELFMAG) ||
               (after(start, "#!") && !tells_only_its_language(start + 2));
}

static bool holds_program(const char *path)
{
        FTS *walk = fts_open((char *const[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
        bool found = !walk;
        int seen = 0;

        for (FTSENT *entry; !found && (entry = fts_read(walk));)
                found = ++seen > MOST_FILES || entry->fts_info == FTS_DNR || is_program(entry);
        if (walk)
                fts_close(walk);
        return found;
}

rule_list masks_over_programs(const rule_list *places, struct arena *arena)
{
        rule_list masks = { 0 };

        list_each (rule, places) {
                if (!conceals(rule))
                        continue;
                /* If the worker cannot make files beside the mask, sealing it costs nothing and no search is
                 * needed. */
                bool is_free = rule->directory &&
                               !lets_change(place_holding(places, path_parent(arena, rule->target)));
                if (is_free || holds_program(rule->target))
                        list_add(arena, &masks, *rule);
        }
        return masks;
}
