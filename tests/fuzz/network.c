/* All that the network's code parses itself: DNS questions, the agent's requests, credentials, paths, hosts
 * files and the URL of a parent proxy. */
#include "network/network.h"

#include "network/agent.h"
#include "network/dns.h"
#include "network/parent.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
        if (!condition)
                abort();
}

/* An answer repeats the question, and is never taken for one. */
static void ask(const uint8_t *data, size_t size)
{
        const struct in6_addr address = address_of_number(FIRST_EXACT_ADDRESS);
        uint8_t packet[DNS_PACKET_SIZE];
        struct question question;
        struct endpoint endpoint;

        if (!dns_read_question(data, size, &question))
                return;
        require(question.size <= size && question.size <= sizeof packet);
        require(!*question.name || (endpoint_parse(bytes_of(question.name), &endpoint) && !endpoint.port &&
                                    same(endpoint.host, question.name)));
        memcpy(packet, data, question.size);
        size_t answer_size = dns_write_answer(packet, &question, &address);
        require(answer_size <= sizeof packet && memcmp(packet + 12, data + 12, question.size - 12) == 0);
        require(!dns_read_question(packet, answer_size, &question));
}

/* What comes out is whole requests of the allowed kinds. */
static void lend(const uint8_t *data, size_t size)
{
        scoped_buffer struct buffer input = { 0 }, output = { 0 };
        size_t at = 0;

        buffer_append(&input, data, size);
        agent_filter(&input, &output);
        for (uint32_t length; at < output.size; at += sizeof length + ntohl(length)) {
                memcpy(&length, output.data + at, sizeof length);
                require(memchr("\013\015\033", output.data[at + sizeof length], 4));
        }
        require(at == output.size);
}

static void read_text(const char *text)
{
        scoped_buffer struct buffer value = { 0 };
        scoped_free char *path = strdup(text), *again = NULL;
        struct parent parent;

        buffer_append(&value, text, strlen(text));
        replace_placeholder(&value, "key", "secret");
        require(fits_header(buffer_bytes(&value).data) || !fits_header(text));

        if (path_normalise(path))
                require(path_normalise(again = strdup(path)) && same(again, path) && !strstr(path, "/../"));
        if (parent_parse(text, &parent))
                require(parent.endpoint.port &&
                        (!parent.login.size || parent.login.data[parent.user_size] == ':'));
        buffer_release(&parent.login);
}

/* No allowed name is kept. */
static void filter_hosts(struct bytes text)
{
        const struct network_options options = { .hosts = { (const char *[]){ "a.org", "*.b" }, 2, 2 } };
        scoped(arena_release) struct arena arena = { 0 };
        struct network network;

        require(network_resolve(&arena, &options, &network, NULL) == 0);
        const char *kept = network_filter_hosts(&arena, &network, text);
        require(!kept || !strstr(kept, " a.org\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        scoped_free char *text = strndup((const char *)data, size);

        ask(data, size);
        lend(data, size);
        read_text(text);
        filter_hosts(bytes_of(text));
        return 0;
}
