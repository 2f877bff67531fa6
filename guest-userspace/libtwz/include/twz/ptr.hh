// A typed invariant pointer for C++. Its value means something only in the object where it lies, so
// copying one translates it, and may add an FOT entry.
#pragma once

#include <twz/object.h>
#include <twz/pointer.h>

namespace twz
{

template <typename T>
class Ptr
{
  public:
    // A pointer to const asks only to read.
    static constexpr unsigned rights = __is_const(T) ? TWZ_READ : TWZ_RW;

    Ptr() = default;
    explicit Ptr(T *target) { *this = target; }
    Ptr(const Ptr &other) { *this = other; }

    // Returns 0, or an error with the pointer unchanged. Assignment traps instead.
    [[nodiscard]] int store(T *target) { return twz_ptr_store(&value_, target, rights); }

    Ptr &operator=(T *target)
    {
        if (store(target) != 0)
            __builtin_trap();
        return *this;
    }

    Ptr &operator=(const Ptr &other)
    {
        if (this == &other)
            return *this;
        if (twz_obj_base(this) == twz_obj_base(&other))
            value_ = other.value_; // so it goes on following a name or a retargeting
        else
            *this = other.get();
        return *this;
    }

    // Null also if it cannot be resolved
    [[nodiscard]] T *get() const { return static_cast<T *>(twz_ptr_lea(this, value_)); }
    T *operator->() const { return get(); }
    T &operator*() const { return *get(); }
    T &operator[](size_t index) const { return get()[index]; }
    explicit operator bool() const { return value_ != 0; }

    [[nodiscard]] twz_ptr raw() const { return value_; }
    void set_raw(twz_ptr value) { value_ = value; }

  private:
    twz_ptr value_ = 0;
};

static_assert(sizeof(Ptr<int>) == sizeof(twz_ptr));

} // namespace twz
