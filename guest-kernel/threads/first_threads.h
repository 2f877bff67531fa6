/* The threads that a boot starts with */
#ifndef KERNEL_FIRST_THREADS_H
#define KERNEL_FIRST_THREADS_H

#include "../objects/object.h"

void start_program(void);
/* A view that cannot run stops being resumable. */
void resume_view(struct object *view);

#endif
