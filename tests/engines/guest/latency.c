/* latency BYTES...: the cycles for each load of a pointer chase round that much DRAM. */
#include <twz/bench.h>
#include <twz/twz.h>

#define LOADS 1024

int main(int argc, char **argv)
{
    for (int argument = 1; argument < argc; argument++) {
        void **lines = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
        uint64_t words = atol(argv[argument]) / sizeof *lines;
        for (uint64_t word = 0; word < words; word += 8)
            lines[word] = &lines[(word + 8) % words];
        void **next = lines;
        /* Naming a region evicts lines from small caches. A shorter chase pays for that too. */
        char names[2][32];
        for (int pass = 0; pass < 6; pass++) {
            uint64_t length = 1 + pass % 2;
            const char *name = twz_format(names[pass % 2], 32, "%s.%lu", argv[argument], length);
            twz_region_begin(name);
            TWZ_REPEAT(length * LOADS, next = *(void *volatile *)next)
            twz_region_end(name);
        }
        twz_row_timed("latency", argv[argument], "load", "cycles", names[1], names[0], LOADS);
    }
    return 0;
}
