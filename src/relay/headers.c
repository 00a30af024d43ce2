#include "relay/headers.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "relay/passage.h"

/* These describe one connection or its framing, and are written anew for the next. */
static const char *const of_one_hop[] = { "Connection",
                                          "Content-Length",
                                          "Expect",
                                          "Host",
                                          "Keep-Alive",
                                          "Proxy-Authenticate",
                                          "Proxy-Authorization",
                                          "Proxy-Connection",
                                          "TE",
                                          "Trailer",
                                          "Transfer-Encoding",
                                          "Upgrade",
                                          NULL };

/* Ways to name another host, and to get an echoed secret in a form or in pieces that redaction would miss. */
static const char *const never_relayed[] = {
        "X-Forwarded-Host", "Forwarded", "Accept-Encoding", "Accept-Charset", "Range", "If-Range", NULL
};

/* Ways to name another method or path than the one that was judged. */
static const char *const around_routes[] = { "X-HTTP-Method",  "X-HTTP-Method-Override", "X-Method-Override",
                                             "X-Original-URL", "X-Rewrite-URL",          NULL };

/* A relay that adds its own header sends none of the worker's. */
static const char *const own_credentials[] = { "Authorization", "X-Api-Key", "Api-Key", "Cookie", NULL };

/* Where a placeholder is replaced. A server may store or publish what other fields hold. */
static const char *const for_secrets[] = { "Authorization",
                                           "X-Api-Key",
                                           "Api-Key",
                                           "Apikey",
                                           "X-Api-Token",
                                           "X-Auth-Token",
                                           "X-Auth-Key",
                                           "X-Access-Token",
                                           "X-Goog-Api-Key",
                                           "Private-Token",
                                           "Job-Token",
                                           "Deploy-Token",
                                           "X-Vault-Token",
                                           "X-NuGet-ApiKey",
                                           "X-JFrog-Art-Api",
                                           "DD-API-KEY",
                                           "Ocp-Apim-Subscription-Key",
                                           NULL };

static int fold(char character)
{
        return character == '_' ? '-' : tolower((unsigned char)character);
}

/* Whether `line` starts with that name. Many servers read an underscore in it as a hyphen. */
static bool is_named(const char *line, const char *name)
{
        while (*name && fold(*name) == fold(*line))
                name++, line++;
        return !*name && (!*line || *line == ':');
}

static bool is_listed(const char *name, const char *const *list)
{
        for (; *list; list++)
                if (is_named(*list, name))
                        return true;
        return false;
}

static bool is_of_one_hop(const struct http_message *message, const char *name)
{
        for (const struct bytes *word = message->options; word < message->options + message->option_count;
             word++)
                if (strncasecmp(name, word->data, word->size) == 0 && !name[word->size])
                        return true;
        return is_listed(name, of_one_hop);
}

static void put_text(struct buffer *head, const char *text)
{
        buffer_append(head, text, strlen(text));
}

static void put_field(struct buffer *head, const char *name, const char *value)
{
        put_text(head, name);
        put_text(head, ": ");
        put_text(head, value);
        put_text(head, "\r\n");
}

static const char *secret_of(const struct settings *settings, const struct relay *relay)
{
        return settings->secrets.items[relay - settings->network.relays.items];
}

static bool is_withheld(const char *name, const struct verdict *verdict)
{
        if (!verdict->relay_count)
                return false;
        const bool evades_route = verdict->has_judged_path && is_listed(name, around_routes);
        const bool rivals_added_header = verdict->adding && (is_listed(name, own_credentials) ||
                                                             is_named(verdict->adding->header, name));

        return is_listed(name, never_relayed) || evades_route || rivals_added_header;
}

static void put_with_secrets(struct buffer *head, struct field field, const struct verdict *verdict,
                             const struct settings *settings)
{
        scoped_buffer struct buffer value = { 0 };

        put_text(&value, field.value);
        for (size_t i = 0; i < verdict->relay_count; i++)
                if (verdict->relays[i]->placeholder)
                        replace_placeholder(&value, verdict->relays[i]->placeholder,
                                            secret_of(settings, verdict->relays[i]));
        put_field(head, field.name, buffer_bytes(&value).data);
        head->exhausted |= value.exhausted;
}

static void put_own_fields(struct buffer *head, const struct verdict *verdict,
                           const struct settings *settings)
{
        if (verdict->relay_count)
                put_field(head, "Accept-Encoding", "identity");
        if (!verdict->adding)
                return;
        const char *line = verdict->adding->header, *mark = strstr(line, SECRET_MARK);
        buffer_append(head, line, (size_t)(mark - line));
        put_text(head, secret_of(settings, verdict->adding));
        put_text(head, mark + strlen(SECRET_MARK));
        put_text(head, "\r\n");
}

static void put_authority(struct buffer *head, const struct course *course)
{
        put_text(head, course->target.host);
        if (course->target.port != (course->kind == COURSE_HTTPS ? 443 : 80))
                buffer_format(head, ":%u", course->target.port);
}

static void put_first_lines(struct buffer *head, const char *method, const struct verdict *verdict)
{
        struct parent parent = { 0 };
        bool forwarded = course_is_forwarded(&verdict->course, &parent);

        put_text(head, method);
        put_text(head, forwarded ? " http://" : " ");
        if (forwarded)
                put_authority(head, &verdict->course);
        /* To a proxy, a URL without a path stands for the `*` of OPTIONS (RFC 9112, 3.2.4). */
        if (!forwarded || !same(buffer_bytes(&verdict->target).data, "*"))
                buffer_append(head, verdict->target.data, verdict->target.size);
        head->exhausted |= verdict->target.exhausted;
        put_text(head, " HTTP/1.1\r\nHost: ");
        put_authority(head, &verdict->course);
        put_text(head, "\r\n");
        if (forwarded)
                write_parent_login(head, &parent);
        buffer_release(&parent.login);
}

void write_request_head(struct buffer *head, const struct http_message *request,
                        const struct verdict *verdict, const struct settings *settings)
{
        llhttp_method_t method = request->parser.method;

        put_first_lines(head, llhttp_method_name(method), verdict);
        for (struct field field = { 0 }; http_next_field(request, &field);) {
                if (is_of_one_hop(request, field.name) || is_withheld(field.name, verdict))
                        continue;
                /* A name with an underscore gets no secret, since the server may take it for a field of no
                 * importance. */
                if (verdict->relay_count && is_listed(field.name, for_secrets) && !strchr(field.name, '_'))
                        put_with_secrets(head, field, verdict, settings);
                else
                        put_field(head, field.name, field.value);
        }
        put_own_fields(head, verdict, settings);
        if (request->chunked)
                put_field(head, "Transfer-Encoding", "chunked");
        else if (request->has_length || expects_body(method))
                buffer_format(head, "Content-Length: %" PRIu64 "\r\n", request->length);
        put_text(head, "\r\n");
}

static int put_redacted(struct buffer *head, struct field field, const struct matcher *matcher,
                        cloche_error *error)
{
        scoped_buffer struct buffer value = { 0 };
        bool secret_in_name = false;

        TRY(matcher_finds(matcher, bytes_of(field.name), &secret_in_name, error));
        TRY(redact_text(matcher, bytes_of(field.value), &value, error));
        if (!secret_in_name)
                put_field(head, field.name, buffer_bytes(&value).data);
        return 0;
}

int write_answer_head(struct buffer *head, const struct http_message *answer, const struct matcher *matcher,
                      cloche_error *error)
{
        bool in_reason = false, in_fields = false;

        TRY(matcher_finds(matcher, buffer_bytes(&answer->start), &in_reason, error));
        TRY(matcher_finds(matcher, buffer_bytes(&answer->fields), &in_fields, error));
        buffer_format(head, "HTTP/1.1 %u %s\r\n", answer->parser.status_code,
                      in_reason ? REDACTED : buffer_bytes(&answer->start).data);
        for (struct field field = { 0 }; http_next_field(answer, &field);) {
                /* A body that is redacted is decoded first. */
                if (is_of_one_hop(answer, field.name) ||
                    (matcher && is_named("Content-Encoding", field.name)))
                        continue;
                if (in_fields)
                        TRY(put_redacted(head, field, matcher, error));
                else
                        put_field(head, field.name, field.value);
        }
        return 0;
}
