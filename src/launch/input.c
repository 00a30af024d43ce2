#include "launch/input.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
        CHUNK_SIZE = 64 * 1024,
        TYPING_SIZE = 2000, /* twice this fits the line that a terminal can edit */
};

#define SHORTEST_DELAY (MILLISECOND / 20)
#define LONGEST_DELAY (50 * MILLISECOND)

static bool is_empty(int source, const struct stat *status)
{
        /* `nohup` leaves the input open for writing only, which counts as empty too. */
        return source < 0 || S_ISDIR(status->st_mode) ||
               (S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 3)) ||
               (fcntl(source, F_GETFL) & O_ACCMODE) == O_WRONLY;
}

int input_open(struct input *input, int source, struct bytes text, struct terminal *terminal, int *worker_end,
               cloche_error *error)
{
        struct stat status = { 0 };
        int ends[2];

        if (source >= 0 && fstat(source, &status) < 0)
                return fail_errno(error, "cannot use standard input");
        if (source < 0)
                buffer_append(&input->memory, text.data, text.size);
        TRY(buffer_check(&input->memory, error));
        if (is_empty(source, &status))
                source = -1;
        input->source_ended = source < 0 && !input->memory.size;
        if (input->source_ended && !terminal)
                return 0;
        input->source = source;
        input->from_terminal = S_ISCHR(status.st_mode) && isatty(source);
        input->kind = input->memory.size ? INPUT_MEMORY
                      : S_ISREG(status.st_mode) && (input->offset = lseek(source, 0, SEEK_CUR)) >= 0
                              ? INPUT_FILE
                      : S_ISFIFO(status.st_mode) && !terminal ? INPUT_PIPE
                                                              : INPUT_STREAM;
        if ((input->terminal = terminal)) {
                input->sink = fcntl(terminal->master, F_DUPFD_CLOEXEC, 0);
                input->far_end = fcntl(*worker_end, F_DUPFD_CLOEXEC, 0);
        } else if (pipe2(ends, O_CLOEXEC) == 0) {
                *worker_end = input->far_end = ends[0];
                input->sink = ends[1];
        }
        if (input->sink < 0 || input->far_end < 0 || fcntl(input->sink, F_SETFL, O_NONBLOCK) < 0)
                return fail_errno(error, "cannot make the worker's standard input");
        return 0;
}

static void end_input(struct input *input)
{
        events_forget(input->events, input->source);
        events_close(input->events, &input->sink);
}

/* Removes from the source as much as the worker has read of what tee() lent it. */
static int settle(struct input *input)
{
        size_t unread = MIN(waiting_in(input->far_end), input->lent), used = input->lent - unread;

        if (used && input->null < 0)
                TRY(input->null = open("/dev/null", O_WRONLY | O_CLOEXEC));
        if (used && splice(input->source, NULL, input->null, NULL, used, SPLICE_F_NONBLOCK) < 0 &&
            errno != EAGAIN)
                return -1;
        input->lent = unread;
        return 0;
}

/* tee() always copies from the start of the source, so the next loan must wait until the last is used up. No
 * event tells that a pipe has become empty; hence the timer, beside the events that mostly come first. */
static int lend(struct input *input, bool by_timer)
{
        size_t before = input->lent;

        TRY(settle(input));
        input->delay =
                by_timer && input->lent == before ? MIN(2 * input->delay, LONGEST_DELAY) : SHORTEST_DELAY;
        if (!input->lent) {
                ssize_t size = tee(input->source, input->sink, INT_MAX, SPLICE_F_NONBLOCK);

                if (size < 0)
                        return errno == EAGAIN || errno == EINTR ? 0 : -1;
                input->lent = (size_t)size;
                /* Each loan is a round trip, so they should be large. */
                if (size >= CHUNK_SIZE / 4)
                        widening_count(&input->widening, input->lent, input->sink, input->source);
        }
        input->source_ended = ready_for(input->source, POLLIN) & POLLHUP;
        if (!input->lent || (input->source_ended && waiting_in(input->source) <= input->lent)) {
                end_input(input);
                return 0;
        }
        return events_set_timer(input->events, &input->timer, input->delay, INPUT_TIMER);
}

static void type_end_key(struct input *input)
{
        struct termios modes;

        if (tcgetattr(input->sink, &modes) == 0)
                buffer_append(&input->pending, &modes.c_cc[VEOF], 1);
        input->line_size = 0;
}

static bool edits_lines(int terminal)
{
        struct termios modes;

        return tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ICANON);
}

/* For what has just been added to `pending`, on its way to the worker's terminal. */
static void note_typed(struct input *input, struct bytes typed)
{
        const char *line_end = memrchr(typed.data, '\n', typed.size);

        if (input->from_terminal) {
                input->terminal->interrupted |=
                        memchr(typed.data, input->terminal->before.c_cc[VINTR], typed.size) != NULL;
                return;
        }
        input->line_size =
                line_end ? (size_t)(typed.data + typed.size - line_end - 1) : input->line_size + typed.size;
        /* A terminal drops the end of a line that outgrows its buffer. Ctrl-D hands over the line so far. */
        if (input->line_size >= TYPING_SIZE && edits_lines(input->sink))
                type_end_key(input);
}

static ssize_t read_source(const struct input *input, char *room, size_t wanted)
{
        if (input->kind == INPUT_FILE)
                return pread(input->source, room, wanted, input->offset + input->taken);
        if (input->kind != INPUT_MEMORY)
                return read(input->source, room, wanted);
        size_t size = MIN(wanted, input->memory.size - (size_t)input->taken);
        memcpy(room, input->memory.data + input->taken, size);
        return (ssize_t)size;
}

/* Returns how much it has read. */
static ssize_t fill(struct input *input)
{
        size_t wanted = input->terminal ? TYPING_SIZE : CHUNK_SIZE;
        char *room = buffer_reserve(&input->pending, wanted);

        errno = ENOMEM;
        if (!room)
                return -1;
        ssize_t size = read_source(input, room, wanted);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
                return 0;
        if (size < 0 && errno != ECONNRESET && errno != ENOTCONN && !(errno == EIO && input->from_terminal))
                return -1;
        input->source_ended = size <= 0;
        if (input->source_ended)
                return 0;
        buffer_commit(&input->pending, (size_t)size);
        input->taken += size;
        if (input->terminal)
                note_typed(input, (struct bytes){ room, (size_t)size });
        return size;
}

/* Raw mode would turn a Ctrl-D that was typed ahead into a NUL. */
static int take_keyboard(struct input *input)
{
        while (!input->terminal->is_raw && edits_lines(input->source) &&
               ready_for(input->source, POLLIN) == POLLIN) {
                TRY(fill(input));
                if (input->source_ended)
                        type_end_key(input);
                input->source_ended = false;
        }
        terminal_make_raw(input->terminal);
        return 0;
}

static int flush(struct input *input)
{
        ssize_t size = input->pending.size ? write(input->sink, input->pending.data, input->pending.size) : 0;

        if (size < 0 && errno != EAGAIN && errno != EINTR && errno != EIO)
                return -1;
        buffer_drop(&input->pending, size >= 0 ? (size_t)size : errno == EIO ? input->pending.size : 0);
        return 0;
}

static int look_again_later(struct input *input)
{
        return events_set_timer(input->events, &input->timer, LONGEST_DELAY, INPUT_TIMER);
}

/* This must be polled, since a shell's `fg` sends no signal to a process that is running. */
static bool keyboard_is_anothers(const struct input *input)
{
        return input->from_terminal && (!terminal_in_foreground(input->source) ||
                                        (input->yields_keyboard && !edits_lines(input->source)));
}

/* A terminal has no end of file, only a key that ends one read, and that key is lost if the modes change. So
 * it is typed again whenever the worker has read everything. */
static int keep_ending(struct input *input)
{
        if (!ready_for(input->far_end, POLLIN))
                type_end_key(input);
        TRY(flush(input));
        return look_again_later(input);
}

static int copy(struct input *input)
{
        if (!input->pending.size && !input->source_ended) {
                if (keyboard_is_anothers(input))
                        return look_again_later(input);
                if (input->terminal && input->from_terminal)
                        TRY(take_keyboard(input));
                if (input->kind == INPUT_MEMORY || ready_for(input->source, POLLIN))
                        TRY(fill(input));
        }
        TRY(flush(input));

        if (!input->pending.size && input->source_ended) {
                if (input->terminal)
                        return keep_ending(input);
                end_input(input);
                return 0;
        }
        /* Memory, files and some devices cannot be watched, and are always ready. */
        if (!input->pending.size &&
            events_watch(input->events, input->source, EPOLLIN | EPOLLONESHOT, INPUT_READY) == 0)
                return 0;
        return events_watch(input->events, input->sink, EPOLLOUT | EPOLLONESHOT, INPUT_READY);
}

int input_start(struct input *input, struct events events, cloche_error *error)
{
        input->events = events;
        if (input->kind == INPUT_PIPE &&
            (events_watch(input->events, input->source, EPOLLIN | EPOLLET, INPUT_READY) < 0 ||
             events_watch(input->events, input->sink, EPOLLOUT | EPOLLET, INPUT_READY) < 0))
                return fail_errno(error, "cannot watch standard input");
        return input_move(input, false, error);
}

int input_move(struct input *input, bool by_timer, cloche_error *error)
{
        if (input->sink < 0 || (input->kind == INPUT_PIPE ? lend(input, by_timer) : copy(input)) == 0)
                return 0;
        error_set(error, errno, "cannot pass on standard input");
        /* The sink stays open: the worker must not take what it has got for the whole. */
        events_forget(input->events, input->source);
        events_forget(input->events, input->sink);
        return -1;
}

bool input_is_open(const struct input *input)
{
        return (input->kind == INPUT_PIPE || input->kind == INPUT_STREAM) && input->sink >= 0 &&
               !input->source_ended;
}

/* Seeks relative to the current offset, since the caller may have read on meanwhile. */
static void advance_file(const struct input *input)
{
        off_t unread = input->terminal ? 0 : (off_t)(input->pending.size + waiting_in(input->far_end));

        if (input->taken > unread)
                lseek(input->source, input->taken - unread, SEEK_CUR);
}

void input_close(struct input *input)
{
        if (input->kind == INPUT_PIPE)
                settle(input);
        if (input->kind == INPUT_FILE)
                advance_file(input);
        widening_end(&input->widening, input->far_end, input->source);
        end_input(input);
        events_close(input->events, &input->timer);
        close_fd(&input->far_end);
        close_fd(&input->null);
        buffer_release(&input->pending);
        buffer_release(&input->memory);
        *input = NO_INPUT;
}
