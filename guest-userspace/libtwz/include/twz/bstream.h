/* A stream of bytes between threads, in any object. Zeroed memory is an empty one. */
#ifndef TWZ_BSTREAM_H
#define TWZ_BSTREAM_H

#include <stddef.h>
#include <twz/event.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWZ_BSTREAM_SIZE 16384

/* Its events. The first two may be raised when there is nothing to do. */
#define TWZ_BSTREAM_READABLE 1U
#define TWZ_BSTREAM_WRITABLE 2U
#define TWZ_BSTREAM_CLOSED 4U

struct twz_bstream {
    struct twz_events events;
    struct twz_mutex writer;
    uint64_t written, read;
    char data[TWZ_BSTREAM_SIZE];
};

/* Writes all of it, unmixed with other writers. Returns the size, or -TWZ_EPIPE once closed. */
long twz_bstream_write(struct twz_bstream *stream, const void *data, size_t size);
/* Gives what there is, or 0 once it is empty and closed. With nothing there it waits, or without
 * `wait` returns -TWZ_EAGAIN. Readers take no lock, so a writer that dies cannot stall them. */
long twz_bstream_read(struct twz_bstream *stream, void *data, size_t size, bool wait);
void twz_bstream_close(struct twz_bstream *stream);

#ifdef __cplusplus
}
#endif

#endif
