/* Making and entering views. A view other than one's own is reached by mapping it. */
#ifndef TWZ_VIEW_H
#define TWZ_VIEW_H

#include <twz/abi/thread.h>
#include <twz/abi/view.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A new view that holds only itself, mapped. `flags` may have TWZ_VOLATILE and TWZ_PRIVATE. */
struct twz_view *twz_view_new(unsigned flags);
/* The same, with the current view's entries: it shares every object but the view. */
struct twz_view *twz_view_copy(unsigned flags);
/* Fills a slot below TWZ_SLOT_FIRST_FREE, or with no rights empties it. `view` may be TWZ_VIEW. */
int twz_view_set(struct twz_view *view, unsigned slot, twz_id id, unsigned rights);
/* For a runtime with a map: takes a slot from TWZ_SLOT_FIRST_FREE on out of twz_obj_map's hands.
 * The first fails if an object is mapped there. The second takes any slot, or gives 0, and
 * twz_obj_id then names `id` in it. */
bool twz_view_claim(unsigned slot);
unsigned twz_view_claim_for(twz_id id, unsigned rights);
void twz_view_give_back(unsigned slot);
/* Moves the calling thread to another view. It returns only an error. */
int twz_become(const struct twz_start *start);

/* Starts entry(argument) as a thread in a new view, with a copy of the program's object and a stack
 * of its own. The three objects go when the thread ends. Without TWZ_VOLATILE in
 * `flags` they are in NVM, and each later boot starts resume(argument) there, until the thread
 * ends. Not for programs that use the C library, which have fork. */
int twz_view_spawn(int (*entry)(uint64_t), int (*resume)(uint64_t), uint64_t argument,
                   unsigned flags, twz_id *state);

#ifdef __cplusplus
}
#endif

#endif
