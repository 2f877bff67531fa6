/* A server that gives each request a security context of its own gets all their memory back. */
#include <twz/twz.h>

static void serve_request(void)
{
    twz_id context;
    TWZ_CHECK(twz_context_create(&context, TWZ_VOLATILE) == 0);
    TWZ_CHECK(twz_context_attach(context) == 0 && twz_context_switch(context) == 0);
    TWZ_CHECK(twz_context_switch(TWZ_ROOT_CONTEXT) == 0 && twz_context_detach(context) == 0);
    TWZ_CHECK(twz_obj_delete(context, 0) == 0);
}

int main(void)
{
    serve_request();
    struct twz_info before = twz_info();
    for (int request = 0; request < 50; request++)
        serve_request();
    struct twz_info after = twz_info();
    twz_printf("%ld objects and %ld pages lost\n", after.objects - before.objects,
               before.dram_pages_free - after.dram_pages_free);
    return 0;
}
