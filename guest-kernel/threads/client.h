/* Messages to and from a client on the host. Each is a 32-bit length and that many bytes. */
#ifndef KERNEL_CLIENT_H
#define KERNEL_CLIENT_H

#include "trap.h"

/* Hands bytes to the host, and takes the messages that it has. */
void client_exchange(const void *data, uint64_t size);
/* At core 0's timer, without any lock */
void client_poll(void);
int64_t sys_client_send(struct trap_frame *frame);
int64_t sys_client_receive(struct trap_frame *frame);

#endif
