#include "network/relay.h"

#include "network/network.h"

/* The presets allow asking a model, and nothing that reads or changes what an account has stored. */
static const struct preset {
        const char *name, *definition;
} presets[] = {
        { "anthropic", "{\"secret\": \"ANTHROPIC_API_KEY\", \"upstream\": \"https://api.anthropic.com\","
                       " \"url_variable\": \"ANTHROPIC_BASE_URL\", \"header\": \"x-api-key: {secret}\","
                       " \"routes\": [\"POST /v1/messages\", \"POST /v1/messages/count_tokens\","
                       " \"GET /v1/models\", \"GET /v1/models/*\"]}" },
        { "google",
          "{\"secret\": \"GEMINI_API_KEY\", \"upstream\": "
          "\"https://generativelanguage.googleapis.com/v1beta\","
          " \"header\": \"x-goog-api-key: {secret}\", \"routes\": [\"POST /models/*:generateContent\","
          " \"POST /models/*:streamGenerateContent\", \"POST /models/*:countTokens\","
          " \"POST /models/*:embedContent\", \"POST /models/*:batchEmbedContents\", \"GET /models\","
          " \"GET /models/*\"]}" },
        { "openai",
          "{\"secret\": \"OPENAI_API_KEY\", \"upstream\": \"https://api.openai.com/v1\","
          " \"url_variable\": \"OPENAI_BASE_URL\", \"header\": \"Authorization: Bearer {secret}\","
          " \"routes\": [\"POST /responses\", \"POST /responses/compact\", \"POST /responses/input_tokens\","
          " \"POST /chat/completions\", \"POST /completions\", \"POST /embeddings\","
          " \"POST /moderations\", \"GET /models\", \"GET /models/*\"]}" },
};

static const char *find_preset(const char *name)
{
        for (size_t i = 0; i < COUNT(presets); i++)
                if (same(name, presets[i].name))
                        return presets[i].definition;
        return NULL;
}

bool network_is_preset(const char *name)
{
        return find_preset(name);
}

/* Removes the key, so that those left over are the unknown ones. */
static int take_string(struct arena *arena, json_t *object, const char *key, const char **text,
                       cloche_error *error)
{
        const char *value = json_string_value(json_object_get(object, key));

        if (!value)
                return fail(error, "\"%s\" is missing or not a string", key);
        *text = arena_string(arena, value);
        json_object_del(object, key);
        return 0;
}

static int take_name(struct arena *arena, json_t *object, const char *key, const char **name,
                     cloche_error *error)
{
        TRY(take_string(arena, object, key, name, error));
        if (!is_variable_name(bytes_of(*name)))
                return fail(error, "\"%s\" must be the name of a variable", key);
        return 0;
}

static bool is_normal_path(struct arena *arena, const char *path)
{
        size_t size = strlen(path) + 1;
        char *copy = arena_allocate(arena, size);

        return copy && path_normalise(memcpy(copy, path, size)) && same(copy, path);
}

static void name_origin(struct arena *arena, struct relay *relay)
{
        bool usual_port = relay->endpoint.port == (relay->secure ? 443 : 80);

        relay->origin =
                arena_format(arena, "%s://%s%s", relay->secure ? "https" : "http", relay->endpoint.host,
                             usual_port ? "" : arena_format(arena, ":%u", relay->endpoint.port));
}

static int take_upstream(struct arena *arena, json_t *object, struct relay *relay, cloche_error *error)
{
        const char *url, *path;

        TRY(take_string(arena, object, "upstream", &url, error));
        if (!url_parse(url, &relay->secure, &relay->endpoint, &path) ||
            (*path && !is_normal_path(arena, path)))
                return fail(error, "\"upstream\" must be https://HOST[:PORT][/PATH], without user or query");
        if (!relay->secure && !host_is_loopback(relay->endpoint.host))
                return fail(error, "\"upstream\" would get the secret in clear text; use https://");
        name_origin(arena, relay);
        relay->base = arena_copy(arena, (struct bytes){ path, strlen(path) - ends_with(path, "/") });
        return 0;
}

static void name_placeholder(struct arena *arena, struct relay *relay)
{
        relay->placeholder = arena_format(arena, "cloche-%s-placeholder", relay->secret);
}

static int take_header(struct arena *arena, json_t *object, struct relay *relay, cloche_error *error)
{
        TRY(take_string(arena, object, "header", &relay->header, error));
        size_t name_size = token_span(relay->header);
        const char *mark = strstr(relay->header, SECRET_MARK);

        if (!fits_header(relay->header))
                return fail(error, "\"header\" holds a line break or another control character");
        if (!name_size || relay->header[name_size] != ':' || !mark || strstr(mark + 1, SECRET_MARK))
                return fail(error, "\"header\" must hold " SECRET_MARK
                                   " once, as in \"Authorization: Bearer " SECRET_MARK "\"");
        return 0;
}

static bool is_route(struct arena *arena, const char *route)
{
        size_t method_size = route[0] == '*' ? 1 : strspn(route, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

        return method_size && route[method_size] == ' ' && !strchr(route, '[') &&
               is_normal_path(arena, route + method_size + 1);
}

static int take_routes(struct arena *arena, json_t *object, struct relay *relay, cloche_error *error)
{
        json_t *routes = json_object_get(object, "routes"), *route;
        size_t index;

        if (json_array_size(routes) == 0)
                return fail(error, "\"routes\" must list what may pass, as in [\"POST /v1/chat\"]");
        json_array_foreach (routes, index, route) {
                if (!json_is_string(route) || !is_route(arena, json_string_value(route)))
                        return fail(error,
                                    "route %zu must be a method in capitals and a plain path without a "
                                    "query, as in \"GET /v1/models/*\"",
                                    index + 1);
                list_add(arena, &relay->routes, arena_string(arena, json_string_value(route)));
        }
        json_object_del(object, "routes");
        return 0;
}

int relay_parse(struct arena *arena, const char *text, struct relay *relay, cloche_error *error)
{
        const char *preset = find_preset(text);
        scoped_json json_t *object = NULL;

        *relay = (struct relay){ 0 };
        TRY(json_parse(bytes_of(preset ? preset : text), "its definition", 0, &object, error));
        if (!json_is_object(object))
                return fail(error, "its definition must be a JSON object");
        TRY(take_name(arena, object, "secret", &relay->secret, error));
        if (json_object_get(object, "url_variable"))
                TRY(take_name(arena, object, "url_variable", &relay->url_variable, error));
        TRY(take_upstream(arena, object, relay, error));
        if (json_object_get(object, "header"))
                TRY(take_header(arena, object, relay, error));
        else
                name_placeholder(arena, relay);
        TRY(take_routes(arena, object, relay, error));
        if (json_object_size(object))
                return fail(error, "\"%s\" is not one of secret, upstream, url_variable, header and routes",
                            json_object_iter_key(json_object_iter(object)));
        return 0;
}

int relay_parse_injection(struct arena *arena, const char *text, struct relay *relay, cloche_error *error)
{
        struct bytes name = { text, strcspn(text, "@") };
        const char *host = text + name.size + (text[name.size] == '@');

        *relay = (struct relay){ .secret = arena_copy(arena, name), .base = "", .secure = true };
        if (after(host, "*"))
                return fail(error,
                            "--inject takes no wildcard, since any host below it would get the secret; "
                            "give one option for each host");
        /* The text is not quoted, since the value may have been written in the name's place. */
        if (!is_variable_name(name) || !endpoint_parse(bytes_of(host), &relay->endpoint))
                return fail(error, "--inject takes NAME@HOST[:PORT], as in GH_TOKEN@api.github.com");
        relay->endpoint.port = relay->endpoint.port ?: 443;
        name_origin(arena, relay);
        name_placeholder(arena, relay);
        list_add(arena, &relay->routes, EVERY_ROUTE);
        return 0;
}

bool relay_has_every_route(const struct relay *relay)
{
        return !*relay->base && list_has(&relay->routes, EVERY_ROUTE);
}

json_t *relay_describe(const struct relay *relay)
{
        scoped_json json_t *routes = json_array();

        list_each (route, &relay->routes)
                if (json_array_append_new(routes, json_string(*route)) < 0)
                        return NULL;
        // clang-format off
        return json_pack("{ss ss+ ss* ss* sO}",
                "secret", relay->secret,
                "upstream", relay->origin, relay->base,
                "url_variable", relay->url_variable,
                "header", relay->header,
                "routes", routes);
        // clang-format on
}
