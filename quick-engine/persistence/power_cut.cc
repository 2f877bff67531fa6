#include "quick-engine/persistence/power_cut.hh"

#include <cstring>
#include <random>

#include "models/page_file.hh"

namespace twz::quick
{

PowerCut::PowerCut(const Settings &settings)
    : durable_(settings.number("nvm.size"), settings.text("host.nvm_image")),
      uncertain_(settings.text("nvm.domain") == "eadr"), seed_(settings.number("host.cut_seed"))
{
    if (settings.has("host.nvm_pages"))
        for (const uint64_t offset : load_pages(settings.text("host.nvm_pages"), durable_))
            pages_.insert(offset);
    if (settings.has("host.cut_pc")) {
        pc_ = settings.number("host.cut_pc");
        events_left_ = settings.number("host.cut_event");
    }
}

void PowerCut::keep_settled()
{
    for (const NvmEvent &store : settled_) {
        std::memcpy(durable_.data() + store.offset, &store.value, sizeof store.value);
        if (const uint64_t page = store.offset - store.offset % isa::page_size; page != last_page_)
            pages_.insert(last_page_ = page);
    }
    settled_.clear();
}

bool PowerCut::record(const NvmEvent &event)
{
    if (event.pc == pc_ && events_left_ != 0) {
        events_left_--;
        if (events_left_ == 0) {
            within_instruction_ = uncertain_.continues_instruction(event);
            return false;
        }
    }
    uncertain_.apply(event, settled_);
    keep_settled();
    return true;
}

bool PowerCut::save(const std::string &folder)
{
    if (!within_instruction_)
        uncertain_.end_instruction(settled_);
    // A bug may need nearly all lines lost, or nearly none.
    std::mt19937_64 generator(seed_);
    constexpr uint64_t percents[] = {0, 5, 50, 50, 95};
    const uint64_t percent = percents[generator() % std::size(percents)];
    for (const Stores &stores : uncertain_.lines()) {
        Survivors kept;
        if (percent != 0 && generator() % 4 == 0) {
            const std::vector<Survivors> choices = outcomes(stores);
            kept = choices[generator() % choices.size()];
        } else {
            kept.fill(generator() % 100 < percent ? INT32_MAX : -1);
        }
        int32_t place = 0;
        for (const NvmEvent &store : stores) {
            if (place++ <= kept[store.word_in_line()])
                settled_.push_back(store);
            else
                lost_++;
        }
        keep_settled();
    }
    keep_settled();
    PageFile file(folder + "/nvm.pages");
    for (const uint64_t page : pages_)
        file.add(page, durable_.data() + page);
    return file.written();
}

} // namespace twz::quick
