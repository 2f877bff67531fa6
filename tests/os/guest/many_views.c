/* Run twice on one image. A confined thread tries to leave as many resumable views as there can be
 * threads, and the machine must still boot. */
#include <twz/twz.h>

static _Noreturn void resume(void)
{
    twz_thread_exit(0);
}

int main(void)
{
    uint64_t *boots = twz_obj_open("boots", TWZ_RW);
    twz_printf("boot %lu\n", ++*boots);
    if (*boots > 1)
        return 0;
    twz_id context;
    twz_id model;
    TWZ_CHECK(twz_context_create(&context, TWZ_PERSISTENT) == 0);
    TWZ_CHECK(twz_context_attach(context) == 0 && twz_context_switch(context) == 0);
    struct twz_view *view = twz_view_new(TWZ_PERSISTENT);
    view->header.resume_entry = (uintptr_t)resume;
    TWZ_CHECK(twz_obj_id(view, &model) == 0);
    long error = 0;
    for (int count = 0; error == 0 && count < TWZ_MAX_THREADS; count++) {
        twz_id id;
        TWZ_CHECK(twz_obj_copy(&id, TWZ_RIGHTS | TWZ_VIEW_OBJECT, model) == 0);
        error = twz_syscall(TWZ_SYS_VIEW_RESUMABLE, (uintptr_t)&id, 1, 0);
    }
    twz_printf("error %ld\n", -error);
    return twz_context_switch(TWZ_ROOT_CONTEXT);
}
