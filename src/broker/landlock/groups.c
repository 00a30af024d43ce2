#include "broker/landlock/groups.h"

#include "broker/landlock/copies.h"

#include "network/address.h"

union request {
        struct ip_mreqn ipv4;
        struct ip_mreq_source ipv4_with_source;
        struct ipv6_mreq ipv6;
        struct group_source_req general; /* starts as struct group_req does */
};

static bool names_loopback(const union request *request, int level, int option, socklen_t size)
{
        if (option == MCAST_JOIN_GROUP || option == MCAST_JOIN_SOURCE_GROUP)
                return request->general.gsr_interface == LOOPBACK_INDEX;
        if (level == IPPROTO_IPV6)
                return request->ipv6.ipv6mr_interface == LOOPBACK_INDEX;
        if (option == IP_ADD_SOURCE_MEMBERSHIP)
                return request->ipv4_with_source.imr_interface.s_addr == htonl(INADDR_LOOPBACK);
        if (size >= sizeof request->ipv4 && request->ipv4.imr_ifindex)
                return request->ipv4.imr_ifindex == LOOPBACK_INDEX;
        return request->ipv4.imr_address.s_addr == htonl(INADDR_LOOPBACK);
}

verdict join_on_loopback(struct call *call)
{
        const int level = (int)call->arguments[1], option = (int)call->arguments[2];
        const socklen_t size = (socklen_t)call->arguments[4];
        scoped_copy struct socket_copy copy;
        union request request = { .general = { 0 } };
        verdict refusal = borrow_copy(call, &copy);

        if (refusal || size > sizeof request)
                return refusal && refusal != -EISCONN ? refusal : -EINVAL;
        if (call_read(call, call->arguments[3], &request, size) < 0)
                return -errno;
        return names_loopback(&request, level, option, size)
                       ? verdict_of(setsockopt(copy.fd, level, option, &request, size))
                       : -ENODEV;
}
