#include "network/dns.h"

#include <arpa/nameser.h>

enum {
        /* The bytes of the header that are looked at, and their bits. */
        FLAGS = 2,
        IS_ANSWER = 0x80,
        OPERATION = 0x78,
        IS_AUTHORITATIVE = 0x04,
        WANTS_RECURSION = 0x01,
        RESULT = 3,
        OFFERS_RECURSION = 0x80,
        QUESTION_COUNT = 4,
        ANSWER_COUNT = 6,

        SECONDS_TO_LIVE = 60,
};

static unsigned read_16(const uint8_t *at)
{
        return (unsigned)at[0] << 8 | at[1];
}

bool dns_read_question(const uint8_t *packet, size_t size, struct question *question)
{
        char name[NS_MAXCDNAME];
        size_t at = NS_HFIXEDSZ, used = 0;
        struct endpoint endpoint;
        struct in6_addr address;
        bool plain = true;

        if (size < at || packet[FLAGS] & (IS_ANSWER | OPERATION) || read_16(packet + QUESTION_COUNT) != 1)
                return false;
        for (size_t length; at < size && (length = packet[at]); at += 1 + length) {
                /* The first name of a packet has nothing to point back to, so a pointer is refused too. */
                if (length > NS_MAXLABEL || at + 1 + length > size || used + length + 1 > sizeof name)
                        return false;
                for (size_t i = 1; i <= length; i++) {
                        name[used] = (char)packet[at + i];
                        plain &= !strchr(".:[", name[used++]);
                }
                name[used++] = '.';
        }
        *question = (struct question){ .size = at + 1 + NS_QFIXEDSZ };
        if (question->size > size)
                return false;
        question->wants_ipv4 = read_16(packet + at + 1) == ns_t_a && read_16(packet + at + 3) == ns_c_in;
        if (plain && endpoint_parse((struct bytes){ name, used }, &endpoint) &&
            !host_address(endpoint.host, &address))
                memcpy(question->name, endpoint.host, strlen(endpoint.host));
        return true;
}

size_t dns_write_answer(uint8_t *packet, const struct question *question, const struct in6_addr *address)
{
        /* Its name points to the question's. */
        static const uint8_t record[] = {
                NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, SECONDS_TO_LIVE, 0, NS_INADDRSZ,
        };

        packet[FLAGS] = IS_ANSWER | IS_AUTHORITATIVE | (packet[FLAGS] & WANTS_RECURSION);
        packet[RESULT] = OFFERS_RECURSION | (address ? ns_r_noerror : ns_r_nxdomain);
        memset(packet + ANSWER_COUNT, 0, NS_HFIXEDSZ - ANSWER_COUNT);
        if (!address || !question->wants_ipv4)
                return question->size;
        packet[ANSWER_COUNT + 1] = 1;
        memcpy(mempcpy(packet + question->size, record, sizeof record), address->s6_addr + 12, NS_INADDRSZ);
        return question->size + sizeof record + NS_INADDRSZ;
}
