/* Local sockets: AF_UNIX, and TCP and UDP as if the machine had only a loopback interface. What is
 * sent goes at once into the receiver's queue of packets. Everything here needs the lock. */
#ifndef TWIX_SOCKET_H
#define TWIX_SOCKET_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../fs/file.h"

#define OPTION_COUNT 20
#define DEFAULT_BUFFER 212992 /* Linux's wmem_default, and its wmem_max */

struct address {
    socklen_t length; /* 0 if there is none */
    union {
        sa_family_t family;
        struct sockaddr_un local;
        struct sockaddr_in internet;
        char bytes[sizeof(struct sockaddr_un) + 1]; /* a path need not end in NUL */
    };
};

/* Places in `options`, for those that do something here */
enum { REUSES_ADDRESS, REUSES_PORT, PASSES_CREDENTIALS, SEND_BUFFER, RECEIVE_BUFFER };

struct socket {
    struct source source;
    struct file *file;
    struct socket *next;         /* of all */
    struct socket *peer;         /* NULL once that has closed, and always for UDP */
    struct socket *next_waiting; /* in a listener's queue, which starts at the listener */
    struct inode *name;          /* if it is bound to a path */
    struct packet *first, *last;
    size_t queued; /* what those packets count for */
    int family, kind;
    int error; /* for the next call to report */
    unsigned backlog, waiting;
    bool listening, connected;
    bool connecting; /* connect has said EINPROGRESS, and not yet how it ended */
    bool accepted;
    bool no_input, no_output;
    struct ucred peer_identity;
    struct address own, remote;
    int options[OPTION_COUNT];
    struct linger linger;
    struct timeval timeouts[2]; /* to receive, and to send */
};

#define SOCKET_AT(descriptor)                                                                      \
    ({                                                                                             \
        struct file *socket_file = OPEN_FILE_AT(descriptor);                                       \
        if (socket_file->type != &socket_type)                                                     \
            return -ENOTSOCK;                                                                      \
        socket_file->socket;                                                                       \
    })

/* socket.c */
extern const struct file_type socket_type;
extern struct socket *all_sockets;
void reset_connection(struct socket *socket, int error);

static inline long take_error(struct socket *socket)
{
    const int error = socket->error;
    socket->error = 0;
    return -error;
}

static inline struct ucred own_identity(enum twz_role role)
{
    return (struct ucred){this_process->pid, own_user(role),
                          this_thread()->task->identity.groups[role]};
}

/* socket_names.c */
long get_address(const struct socket *socket, struct address *address, const void *given,
                 socklen_t length);
long put_address(struct address address, void *out, socklen_t *length);
long bind_if_unbound(struct socket *socket, bool to_loopback);
/* Gives NULL in *found if nothing would take what the socket sends there. */
long find_receiver(const struct socket *socket, struct address *address, struct socket **found);

/* What goes with the bytes of one send or receive */
#define RIGHTS_LIMIT 253
struct envelope {
    struct address address;
    struct ucred sender;
    bool truncated;
    size_t whole; /* a datagram's size */
    unsigned file_count;
    struct file **files; /* in the shared heap, and held */
};

/* messages.c */
void drop_files(struct envelope *envelope);

/* packets.c. Sending takes the envelope's files, and receiving gives some. */
long send_packets(struct socket *socket, struct transfer *transfer, struct envelope *envelope);
long receive_packets(struct socket *socket, struct transfer *transfer, struct envelope *envelope);
long socket_read(struct file *file, struct transfer *transfer);
long socket_write(struct file *file, struct transfer *transfer);
long socket_waiting(const struct file *file);
bool has_room_at(const struct socket *sender, const struct socket *receiver);
void drop_packets(struct socket *socket);
/* For room at a receiver that is not the socket's peer, and so may be gone afterwards */
long await_room(const struct socket *socket, int flags, uint64_t deadline);
void room_made(void);

/* socket_options.c */
void options_start(struct socket *socket);
uint64_t socket_deadline(const struct socket *socket, bool sends);

#endif
