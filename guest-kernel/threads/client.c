/* Like a network card's, the inbox is lost in a power cut: the client must ask again. */
#include "client.h"

#include <twz/abi/syscall.h>
#include <twz/m5ops.h>

#include "../arch/string.h"
#include "../checkpoint/hooks.h"
#include "sync.h"
#include "user.h"

static char inbox[0x10000];
static uint64_t head, tail;
static bool awaited;

void client_exchange(const void *data, uint64_t size)
{
    if (!checkpoint_settings.has_client)
        return;
    if (head == tail)
        head = tail = 0;
    tail += twz_m5_exchange(data, size, inbox + tail, sizeof inbox - tail);
    if (head != tail && awaited) {
        awaited = false;
        kernel_announce(EVENT_MESSAGE);
    }
}

void client_poll(void)
{
    if (__atomic_load_n(&awaited, __ATOMIC_RELAXED)) {
        kernel_lock();
        client_exchange(NULL, 0);
        kernel_unlock();
    }
}

int64_t sys_client_send(struct trap_frame *frame)
{
    struct {
        uint32_t size;
        char data[TWZ_MESSAGE_LIMIT];
    } message;
    if (!checkpoint_settings.has_client)
        return -TWZ_ENODEV;
    if (frame->rsi - 1 >= TWZ_MESSAGE_LIMIT)
        return -TWZ_EINVAL;
    message.size = frame->rsi;
    if (!copy_from_user(message.data, frame->rdi, message.size))
        return -TWZ_EFAULT;
    output_make_room(frame, TWZ_RING_CLIENT);
    output_write(TWZ_RING_CLIENT, &message, sizeof message.size + message.size);
    return message.size;
}

/* An empty message is the client's last, and stays for every reader. */
int64_t sys_client_receive(struct trap_frame *frame)
{
    if (!checkpoint_settings.has_client)
        return -TWZ_ENODEV;
    if (head == tail)
        client_exchange(NULL, 0);
    if (head == tail) {
        const char *interrupted = frame->rdx == 0 ? "" : user_byte(frame->rdx, false);
        if (interrupted == NULL || *interrupted != 0)
            return interrupted == NULL ? -TWZ_EFAULT : -TWZ_EINTR;
        awaited = true;
        kernel_retry(frame, EVENT_MESSAGE);
    }
    uint32_t size;
    memcpy(&size, inbox + head, sizeof size);
    if (size > frame->rsi)
        return -TWZ_EINVAL;
    if (!copy_to_user(frame->rdi, inbox + head + sizeof size, size))
        return -TWZ_EFAULT;
    head += size == 0 ? 0 : sizeof size + size;
    return size;
}
