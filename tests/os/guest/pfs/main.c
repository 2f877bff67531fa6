/* Runs the parts that are named. size=N and seed=N apply to those that follow. */
#include "parts.h"

#define PART(name) {#name, name}

long size = 1, seed = 1;

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {PART(script),    PART(verify),   PART(protection), PART(permissions),
                 PART(crossings), PART(mappings), PART(fuzz),       PART(full),
                 PART(large),     PART(populate), PART(mount_time), PART(races),
                 PART(kills),     PART(creates),  PART(stale)};
    umask(0);
    for (char **word = argv + 1; word < argv + argc; word++) {
        if (strncmp(*word, "size=", 5) == 0)
            size = atol(*word + 5);
        if (strncmp(*word, "seed=", 5) == 0)
            seed = atol(*word + 5);
        for (size_t n = 0; n < sizeof parts / sizeof *parts; n++) {
            if (strcmp(*word, parts[n].name) == 0) {
                if (parts[n].run != mount_time)
                    MUST(chdir("/pfs"));
                parts[n].run();
                dprintf(1, "ok %s\n", *word);
            }
        }
    }
    return 0;
}
