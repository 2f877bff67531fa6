/* Transactions with an undo log:
 *
 *     int error = TXSTART(&header->tx) {
 *         TXRECORD(&from->balance);
 *         ...
 *     } TXEND;
 *
 * The result is 0, or after a roll-back the error. Leave the block only through its end or TXABORT.
 * A log serves one transaction at a time, so it is also a lock, and its blocks do not nest. */
#ifndef TWZ_TX_H
#define TWZ_TX_H

#include <stddef.h>
#include <twz/sync.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWZ_TX_LOG_SIZE 16320 /* a record takes 16 bytes and its data, rounded up to 16 */

/* Zeroed memory is an idle one. It may record data in any object. */
struct twz_tx {
    struct twz_mutex lock;
    uint32_t sequence;
    uint64_t used;
    uint64_t reserved[6];
    __attribute__((aligned(16))) char log[TWZ_TX_LOG_SIZE];
};

/* Rolls back what a power cut interrupted. Call it before reading the data outside a transaction.
 */
void twz_tx_recover(struct twz_tx *tx);

void twz_tx_begin(struct twz_tx *tx);
/* Call it before changing the data. */
int twz_tx_record(struct twz_tx *tx, const void *data, size_t size);
/* For data whose old contents do not matter: it is only made durable by the commit. */
int twz_tx_include(struct twz_tx *tx, const void *data, size_t size);
void twz_tx_commit(struct twz_tx *tx);
void twz_tx_abort(struct twz_tx *tx);

/* clang-format off */
#define TXSTART(tx)                                                                                \
    ({                                                                                             \
        __label__ twz_tx_done;                                                                     \
        struct twz_tx *const twz_tx_open = (tx);                                                   \
        int twz_tx_error = 0;                                                                      \
        twz_tx_begin(twz_tx_open);

#define TXEND                                                                                      \
        twz_tx_commit(twz_tx_open);                                                                \
    twz_tx_done: __attribute__((unused));                                                          \
        twz_tx_result(twz_tx_error);                                                               \
    })
/* clang-format on */

#define TXABORT(error)                                                                             \
    do {                                                                                           \
        twz_tx_error = (error);                                                                    \
        twz_tx_abort(twz_tx_open);                                                                 \
        goto twz_tx_done;                                                                          \
    } while (0)

#define TXRECORD(pointer) TXRECORD_BYTES(pointer, sizeof *(pointer))
#define TXRECORD_BYTES(pointer, size)                                                              \
    do {                                                                                           \
        int twz_tx_refusal = twz_tx_record(twz_tx_open, (pointer), (size));                        \
        if (twz_tx_refusal != 0)                                                                   \
            TXABORT(twz_tx_refusal);                                                               \
    } while (0)

/* A call, so that a block whose result is ignored draws no warning */
static inline int twz_tx_result(int error)
{
    return error;
}

#ifdef __cplusplus
}
#endif

#endif
