/* A store in plain memory that answers the host's client. It has no persistence code. */
#include <twz/twz.h>

#define KEYS 4096

struct message {
    uint64_t number, key;
    uint64_t value; /* to set, or 0 to get; the reply has what the key then holds */
};

static struct {
    _Alignas(128) uint64_t value;
} store[KEYS];

int main(void)
{
    struct message message = {0};
    long size;
    for (unsigned key = 0; key < KEYS; key++) /* so that no request pays for a new page */
        *(volatile uint64_t *)&store[key].value = 0;
    twz_setup_done();
    twz_region_begin("work");
    while ((size = twz_client_receive(&message, sizeof message)) != 0) {
        TWZ_CHECK(size == sizeof message && message.key < KEYS);
        if (message.value != 0)
            store[message.key].value = message.value;
        message.value = store[message.key].value;
        TWZ_CHECK(twz_client_send(&message, sizeof message) == sizeof message);
    }
    twz_region_end("work");
    return 0;
}
