#include "supervisor/wire.h"

#include <sys/socket.h>

#include "base/file.h"

struct header {
        char version[24];
        size_t size;
};

int wire_send(int socket, wire_description describe, void *object, cloche_error *error)
{
        struct header header = { .version = CLOCHE_VERSION };
        struct wire wire = { 0 };

        wire_value(&wire, &header);
        describe(&wire, object);

        scoped_buffer struct buffer message = wire.written;
        TRY(buffer_check(&message, error));
        header.size = message.size - sizeof header;
        memcpy(message.data, &header, sizeof header);
        return write_all(socket, message.data, message.size) < 0
                       ? fail_errno(error, "cannot reach the supervisor")
                       : 0;
}

static int receive_all(int socket, void *data, size_t size, cloche_error *error)
{
        for (size_t done = 0; done < size;) {
                ssize_t received =
                        TEMP_FAILURE_RETRY(recv(socket, (char *)data + done, size - done, MSG_WAITALL));

                if (received == 0)
                        errno = EPIPE;
                if (received <= 0)
                        return fail_errno(error, "cannot receive the launch");
                done += (size_t)received;
        }
        return 0;
}

int wire_receive(int socket, wire_description describe, void *object, struct arena *arena,
                 cloche_error *error)
{
        static const struct header own = { .version = CLOCHE_VERSION };
        struct header header;

        TRY(receive_all(socket, &header, sizeof header, error));
        if (memcmp(header.version, own.version, sizeof own.version) != 0)
                return fail(error,
                            "cloche-supervisor is of another version than its caller; install Cloche whole");
        char *message = arena_allocate(arena, header.size);
        if (!message)
                return fail_memory(error);
        TRY(receive_all(socket, message, header.size, error));

        struct wire wire = { .arena = arena, .unread = { message, header.size } };
        describe(&wire, object);
        return arena_check(arena,
                           wire.broken || wire.unread.size ? fail(error, "the launch arrived damaged") : 0,
                           error);
}
