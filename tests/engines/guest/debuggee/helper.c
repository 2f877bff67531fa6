#include <twz/module.h>

uint64_t triple(uint64_t value);

uint64_t triple(uint64_t value)
{
    return 3 * value;
}

TWZ_ENTRY(0, triple);
