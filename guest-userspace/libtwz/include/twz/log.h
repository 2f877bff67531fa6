/* The logging service. Each client writes lines to a stream of its own; the service sleeps on all
 * the streams and on the clients' state objects at once, so it notices a client that dies. */
#ifndef TWZ_LOG_H
#define TWZ_LOG_H

#include <twz/bstream.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWZ_LOG_CLIENTS 31 /* two words each in one thread-sync */
#define TWZ_LOG_NAME 32
#define TWZ_LOG_LINE 256 /* longer lines are split */

/* Where clients find the service: zeroed memory that both sides can write */
struct twz_log_service {
    struct twz_events events;
    struct twz_mutex connecting;
    twz_id stream, thread;
    char name[TWZ_LOG_NAME];
    int32_t answer;
};

enum twz_log_event { TWZ_LOG_LINE_WRITTEN, TWZ_LOG_CLIENT_LEFT, TWZ_LOG_CLIENT_DIED };
/* `line` has no newline. `status` is that of a client that ended without closing its stream. */
typedef void twz_log_sink(enum twz_log_event event, const char *client, const char *line,
                          uint32_t status);

/* Serves until it is told to stop and its clients are gone. It runs in the root context or in
 * theirs, as their streams and state objects are private. With NULL for `sink` it prints to the
 * console. */
int twz_log_serve(struct twz_log_service *service, twz_log_sink *sink);
void twz_log_stop(struct twz_log_service *service);

/* A stream for the calling thread to write, close and unmap. NULL on error. */
struct twz_bstream *twz_log_connect(struct twz_log_service *service, const char *name);

#ifdef __cplusplus
}
#endif

#endif
