/* For any test program, with or without harness.h */
#ifndef CHECK_H
#define CHECK_H

#include <twz/print.h>

#include "../../workloads/lib/random.h"

#define OK(call) TWZ_CHECK((call) == 0)

#endif
