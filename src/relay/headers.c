#include "relay/headers.h"

#include <ctype.h>

/* These describe one connection or its framing, and each side's library writes its own. */
static const char *const hop_headers[] = {
        "Connection",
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
        NULL,
};

static const char *const relay_withholds[] = {
        /* The worker's own credentials. */
        "Authorization", "X-Api-Key", "Api-Key", "Cookie",
        /* Ways to name another method, path or host than the one that was judged. */
        "X-HTTP-Method", "X-HTTP-Method-Override", "X-Method-Override", "X-Original-URL", "X-Rewrite-URL",
        "X-Forwarded-Host", "Forwarded",
        /* Ways to get an echoed secret in a form or in pieces that redaction would miss. */
        "Accept-Encoding", "Accept-Charset", "Range", "If-Range", NULL
};

struct gathering {
        const struct credential *credential;
        struct curl_slist **list;
        struct buffer line;
        cloche_error *error;
        int result;
};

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

static bool is_withheld(const char *name, const struct credential *credential)
{
        return is_listed(name, relay_withholds) || is_named(credential->header, name);
}

static int add_line(struct curl_slist **list, const char *line, cloche_error *error)
{
        struct curl_slist *longer = curl_slist_append(*list, line);

        if (!longer)
                return fail_memory(error);
        *list = longer;
        return 0;
}

static int add_header(struct gathering *gathering, const char *name, const char *value)
{
        struct buffer *line = &gathering->line;

        if (!name[0] || name[token_span(name)] || !fits_header(value))
                return fail(gathering->error, "a header has a malformed name or holds a control character");
        if (is_listed(name, hop_headers) ||
            (gathering->credential && is_withheld(name, gathering->credential)))
                return 0;
        buffer_drop(line, line->size);
        buffer_append(line, name, strlen(name));
        /* libcurl spells an empty header "Name;". */
        buffer_append(line, *value ? ": " : ";", *value ? 2 : 1);
        buffer_append(line, value, strlen(value));
        TRY(buffer_check(line, gathering->error));
        return add_line(gathering->list, line->data, gathering->error);
}

static enum MHD_Result gather(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
        struct gathering *gathering = context;

        (void)kind;
        gathering->result = add_header(gathering, name, value ? value : "");
        return gathering->result == 0 ? MHD_YES : MHD_NO;
}

int headers_for_upstream(struct MHD_Connection *connection, const struct credential *credential,
                         struct curl_slist **list, cloche_error *error)
{
        /* Without a value, these keep libcurl from adding its own. */
        static const char *const defaults[] = { "Accept:", "Content-Type:", "Expect:" };
        struct gathering gathering = { .credential = credential, .list = list, .error = error };

        MHD_get_connection_values(connection, MHD_HEADER_KIND, gather, &gathering);
        buffer_release(&gathering.line);
        TRY(gathering.result);
        for (size_t i = 0; i < COUNT(defaults); i++)
                TRY(add_line(list, defaults[i], error));
        return credential ? add_line(list, credential->header, error) : 0;
}

static int pass_header(const struct curl_header *header, const struct credential *credential,
                       struct MHD_Response *response, cloche_error *error)
{
        const struct matcher *matcher = credential ? credential->matcher : NULL;
        scoped_buffer struct buffer value = { 0 };
        bool secret_in_name = false;

        /* A relay's bodies are decoded. */
        if (is_listed(header->name, hop_headers) ||
            (credential && is_named("Content-Encoding", header->name)))
                return 0;
        TRY(matcher_finds(matcher, bytes_of(header->name), &secret_in_name, error));
        TRY(redact_text(matcher, bytes_trim(bytes_of(header->value)), &value, error));
        /* It declines a malformed header, which is then left out. */
        if (!secret_in_name)
                MHD_add_response_header(response, header->name, value.size ? value.data : " ");
        return 0;
}

int headers_for_worker(CURL *curl, const struct credential *credential, struct MHD_Response *response,
                       cloche_error *error)
{
        for (struct curl_header *header = NULL;
             (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header));)
                TRY(pass_header(header, credential, response, error));
        return 0;
}
