#include "models/handover.hh"

#include <fstream>
#include <stdexcept>

namespace twz
{
namespace
{

// Passes each member's bytes to `move`, which may read or write them.
template <class Move>
class Archive
{
  public:
    explicit Archive(Move move) : move_(move) {}

    void operator()(Handover &all)
    {
        each(all.cycle, all.set_up, all.agenda, all.work_items, all.statistics, all.l3, all.nvm);
        for (Handover::Core &core : sized(all.cores))
            each(core.registers, core.apic, core.l2, core.l1d, core.l1i, core.walk_cache, core.itlb,
                 core.dtlb, core.stlb, core.fot, core.branches);
    }

  private:
    template <class... Members>
    void each(Members &...members)
    {
        (one(members), ...);
    }

    template <class Item>
    void one(Item &item, size_t count = 1)
    {
        static_assert(std::is_trivially_copyable_v<Item>);
        move_(reinterpret_cast<char *>(&item), static_cast<std::streamsize>(count * sizeof item));
    }

    template <class Item>
    void one(std::vector<Item> &items)
    {
        if (!sized(items).empty())
            one(items.front(), items.size());
    }

    template <class Item>
    std::vector<Item> &sized(std::vector<Item> &items)
    {
        size_t count = items.size();
        one(count);
        items.resize(count);
        return items;
    }

    Move move_;
};

} // namespace

Handover Handover::read(const std::string &folder)
{
    std::ifstream file(folder + "/machine", std::ios::binary);
    Handover all;
    Archive archive([&](char *bytes, std::streamsize size) {
        if (!file.read(bytes, size))
            throw std::runtime_error("cannot read the machine in " + folder);
    });
    archive(all);
    return all;
}

bool Handover::write(const std::string &folder)
{
    std::ofstream file(folder + "/machine", std::ios::binary);
    Archive archive([&](const char *bytes, std::streamsize size) { file.write(bytes, size); });
    archive(*this);
    return file.flush().good();
}

} // namespace twz
