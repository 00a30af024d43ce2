/* Makes what a plan needs in its --state folder. */
#pragma once

#include "backend/account.h"
#include "plan/plan.h"

int state_provide(const struct plan *plan, const struct account *account, cloche_error *error);
