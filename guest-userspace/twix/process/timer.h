/* Timers of every kind are in one list. All of it needs the lock. */
#ifndef TWIX_TIMER_H
#define TWIX_TIMER_H

#include <time.h>

#include "../fs/file.h"

struct timer {
    struct timer *next;
    struct process *process; /* NULL for a timerfd's */
    void (*expire)(struct timer *timer, uint64_t count);
    struct clock clock;
    uint64_t due, interval; /* in ns on its clock; `due` is 0 if it is not set */
    int id;                 /* negative for one that timer_create did not make */
    int tid;                /* that it signals, or 0 for the process */
    struct notice notice;
    uint64_t count; /* a timerfd's expiries, or the overruns of the signal last taken */
    struct source source;
};

/* timers.c */
struct timer *timer_new(struct process *process, int id, struct clock clock);
void timer_free(struct timer *timer);
void timer_settle(struct timer *timer); /* acts on the expiries so far */
struct itimerspec timer_state(struct timer *timer);
long timer_arm(struct timer *timer, struct itimerspec setting, bool is_absolute);

#endif
