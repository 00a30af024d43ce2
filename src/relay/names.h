/* The addresses that stand for allowed names in the sandbox. No question of the worker's goes any further. */
#pragma once

#include "network/network.h"

/* Each takes one packet from its door. False if there was none. */
bool answer_question(const struct network *network, int resolver);
bool notice_knock(const struct network *network, int knocks);

/* For an attempt to connect there: says so if it is not allowed. */
void report_knock(const struct network *network, const struct in6_addr *address, uint16_t port);

/* Finds the host that a worker means when it connects to this address. The host may not be allowed. */
void find_meaning(const struct network *network, const struct in6_addr *address, uint16_t port,
                  struct endpoint *target);
