/* The broker answers system calls that a filter alone cannot judge. It is part of the supervisor.
 *
 * Where the rules have no handlers there is no broker, and the supervisor installs the filter on itself for
 * all its workers. Otherwise it stays outside, since it must make calls that the filter refuses or watches.
 * Each worker then installs the filter before its program runs, and sends the listener to the broker. */
#pragma once

#include "broker/call.h"

struct broker;

bool broker_is_needed(unsigned sets);

/* The slow part of broker_open, for a process that has time to spare before that. */
int broker_compile(const struct broker_order *order, cloche_error *error);

/* Gives NULL if none is needed. It lasts as long as the process, and so must `context`'s members. */
int broker_open(struct call_context context, bool limits_processes, struct broker **broker,
                cloche_error *error);

/* In a new worker, which may run on the supervisor's memory. Sets errno, which is for broker_fail. */
int broker_enter(const struct broker *broker);
int broker_fail(cloche_error *error);

/* For the supervisor's loop: broker_attend is due when this descriptor is readable. It may be -1. */
int broker_descriptor(const struct broker *broker);
void broker_attend(struct broker *broker);
