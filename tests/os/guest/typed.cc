// twz::Ptr
#include <twz/ptr.hh>
#include <twz/twz.h>

namespace
{

struct Node {
    twz::Ptr<Node> next;
    twz::Ptr<const Node> reader;
    long value;
};

Node *new_node()
{
    return static_cast<Node *>(twz_obj_new(TWZ_RW | TWZ_PERSISTENT));
}

bool report(twz_fault *fault)
{
    twz_printf("%s", fault->cause == TWZ_CAUSE_DENIED ? "denied\n" : "another fault\n");
    twz_exit(0);
}

} // namespace

int main()
{
    Node *first = new_node();
    Node *second = new_node();
    TWZ_CHECK(!first->next && first->next.get() == nullptr);
    first[1].value = 7;
    first->next = &first[1];
    *second = *first; // the same target needs another value there
    TWZ_CHECK(second->next.raw() != first->next.raw() && second->next.get() == &first[1]);
    twz_printf("%ld %ld ", first->next->value, (*second->next).value);
    second->next[0].value++;
    second->reader = &first[1];
    twz_printf("%ld ", second->reader->value);
    twz_on_fault(report);
    const_cast<volatile Node *>(second->reader.get())->value = 9;
    return 1;
}
