#include "relay/http.h"

#include <strings.h>

#include "base/span.h"
#include "network/relay.h"

static int add_to_head(struct http_message *message, struct buffer *part, const char *text, size_t size)
{
        /* Trailers are not passed on. */
        if (message->has_head)
                return 0;
        message->too_large = message->start.size + message->fields.size + size > LARGEST_HEAD;
        if (!message->too_large)
                buffer_append(part, text, size);
        return message->too_large || part->exhausted ? -1 : 0;
}

static int on_start(llhttp_t *parser, const char *text, size_t size)
{
        struct http_message *message = parser->data;

        return add_to_head(message, &message->start, text, size);
}

static int on_field_text(llhttp_t *parser, const char *text, size_t size)
{
        struct http_message *message = parser->data;

        return add_to_head(message, &message->fields, text, size);
}

static int on_name_end(llhttp_t *parser)
{
        return on_field_text(parser, "", 1);
}

static int on_value_end(llhttp_t *parser)
{
        struct buffer *fields = &((struct http_message *)parser->data)->fields;

        while (fields->size && is_one_of(fields->data[fields->size - 1], " \t"))
                fields->size--;
        return on_field_text(parser, "", 1);
}

static bool add_options(struct http_message *message, const char *list)
{
        for (size_t size; (size = strcspn(list += strspn(list, ", \t"), ", \t")); list += size) {
                if (message->option_count == MOST_CONNECTION_OPTIONS)
                        return false;
                message->options[message->option_count++] = (struct bytes){ list, size };
        }
        return true;
}

/* Some versions of llhttp are lenient about names and values. */
static bool read_fields(struct http_message *message)
{
        for (struct field field = { 0 }; http_next_field(message, &field);)
                if (!field.name[0] || field.name[token_span(field.name)] || !fits_header(field.value) ||
                    (strcasecmp(field.name, "Connection") == 0 && !add_options(message, field.value)))
                        return false;
        return true;
}

static int on_head_end(llhttp_t *parser)
{
        struct http_message *message = parser->data;
        unsigned status = parser->status_code;
        bool is_answer = parser->type == HTTP_RESPONSE;

        if (parser->http_major != 1 || !fits_header(buffer_bytes(&message->start).data) ||
            !read_fields(message))
                return -1;
        message->chunked = parser->flags & F_CHUNKED;
        message->has_length = parser->flags & F_CONTENT_LENGTH;
        message->length = parser->content_length;
        message->is_old = parser->http_minor == 0;
        message->has_body = is_answer ? !message->answers_head && status >= HTTP_STATUS_OK &&
                                                status != HTTP_STATUS_NO_CONTENT &&
                                                status != HTTP_STATUS_NOT_MODIFIED
                                      : message->chunked || message->length;
        if (is_answer && !message->has_body)
                parser->flags |= F_SKIPBODY;
        message->keeps_alive = llhttp_should_keep_alive(parser);
        message->has_head = true;
        return 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
        return buffer_sink(&((struct http_message *)parser->data)->body, data, size);
}

static int on_end(llhttp_t *parser)
{
        ((struct http_message *)parser->data)->complete = true;
        return HPE_PAUSED;
}

void http_begin(struct http_message *message, llhttp_type_t type)
{
        static const llhttp_settings_t callbacks = {
                .on_url = on_start,
                .on_status = on_start,
                .on_header_field = on_field_text,
                .on_header_field_complete = on_name_end,
                .on_header_value = on_field_text,
                .on_header_value_complete = on_value_end,
                .on_headers_complete = on_head_end,
                .on_body = on_body,
                .on_message_complete = on_end,
        };

        *message = (struct http_message){ 0 };
        llhttp_init(&message->parser, type, &callbacks);
        message->parser.data = message;
#if LLHTTP_VERSION_MAJOR >= 9
        /* Scripts end their lines with a bare line feed, which earlier versions always take. */
        llhttp_set_lenient_optional_cr_before_lf(&message->parser, 1);
#endif
}

void http_release(struct http_message *message)
{
        buffer_release(&message->start);
        buffer_release(&message->fields);
        buffer_release(&message->body);
}

int http_read(struct http_message *message, struct stream *stream)
{
        struct bytes bytes = stream_read(stream);

        if (!bytes.size) {
                /* That completes an answer that runs up to the connection's end. */
                if (stream->ended && !stream->broken && message->has_head)
                        llhttp_finish(&message->parser);
                return message->complete;
        }
        llhttp_errno_t result = llhttp_execute(&message->parser, bytes.data, bytes.size);
        if (!message->complete)
                return result == HPE_OK ? 1 : -1;

        const char *rest = llhttp_get_error_pos(&message->parser);
        stream_put_back(stream, (struct bytes){ rest, (size_t)(bytes.data + bytes.size - rest) });
        return 1;
}

bool http_next_field(const struct http_message *message, struct field *field)
{
        struct bytes all = buffer_bytes(&message->fields);

        field->name = field->value ? field->value + strlen(field->value) + 1 : all.data;
        if (field->name >= all.data + all.size)
                return false;
        field->value = field->name + strlen(field->name) + 1;
        return field->value < all.data + all.size;
}

const char *http_find_field(const struct http_message *message, const char *name, size_t *count)
{
        const char *first = NULL;
        size_t found = 0;

        for (struct field field = { 0 }; http_next_field(message, &field);)
                if (strcasecmp(field.name, name) == 0 && !found++)
                        first = field.value;
        if (count)
                *count = found;
        return first;
}

bool has_plain_framing(const struct http_message *message)
{
        size_t count;
        const char *coding = http_find_field(message, "Transfer-Encoding", &count);

        return !coding || (count == 1 && strcasecmp(coding, "chunked") == 0 && !message->has_length);
}

bool expects_body(llhttp_method_t method)
{
        return method == HTTP_POST || method == HTTP_PUT || method == HTTP_PATCH;
}

void http_write_piece(struct buffer *output, struct bytes piece, bool chunked)
{
        if (chunked)
                buffer_format(output, "%zx\r\n", piece.size);
        buffer_append(output, piece.data, piece.size);
        if (chunked)
                buffer_append(output, "\r\n", 2);
}

static const char *name_status(unsigned status)
{
        switch (status) {
        case HTTP_STATUS_FORBIDDEN:
                return "Forbidden";
        case HTTP_STATUS_UPGRADE_REQUIRED:
                return "Upgrade Required";
        case HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE:
                return "Request Header Fields Too Large";
        case HTTP_STATUS_BAD_GATEWAY:
                return "Bad Gateway";
        default:
                return "Bad Request";
        }
}

void http_write_own_answer(struct buffer *output, unsigned status, const char *text, bool head_only,
                           bool closes)
{
        buffer_format(output, "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n%s\r\n",
                      status, name_status(status), strlen("cloche: \n") + strlen(text),
                      closes ? "Connection: close\r\n" : "");
        if (!head_only)
                buffer_format(output, "cloche: %s\n", text);
}
