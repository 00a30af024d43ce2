/* The broker cannot run a program for a worker, and a worker that runs one can read it. So Landlock must keep
 * the worker from running a masked file. The price is that it cannot run a new file in a folder above the
 * mask either, and so this is done only for masks that hide a program that running gives away. */
#pragma once

#include "plan/view/rule.h"

rule_list masks_over_programs(const rule_list *places, struct arena *arena);
