#include "models/marks.hh"

#include <twz/m5ops.h>

namespace twz
{

void M5Regions::send(const char *edge, const std::string &name, uint64_t thread) const
{
    send_({edge, TWZ_WORK_REGION, thread, name});
}

void M5Regions::work(bool begin, uint64_t number, uint64_t thread)
{
    const std::string name = "work_" + std::to_string(number);
    uint64_t &open = open_[name];
    if (!begin && open == 0) {
        note_("An m5_work_end had no m5_work_begin of its number, so it made no region.");
        return;
    }
    open += begin ? 1 : -1;
    send(begin ? "begin" : "end", name, thread);
}

void M5Regions::statistics(bool dump, bool reset)
{
    if (statistics_ != Statistics::Untouched) {
        send(dump ? "end" : "drop", statistics_name);
        has_statistics_ |= dump;
    }
    send("begin", statistics_name);
    statistics_ = reset && !dump ? Statistics::Reset : Statistics::Dumped;
}

void M5Regions::program_ends()
{
    for (const auto &[name, open] : open_) {
        for (uint64_t left = open; left != 0; left--) {
            note_("An m5_work_begin had no m5_work_end, so its pass lasts to the program's end.");
            send("end", name);
        }
    }
    if (statistics_ == Statistics::Reset) { // gem5 dumps at its exit
        note_("No dump followed the last m5_reset_stats, so its pass lasts to the program's end.");
        send("end", statistics_name);
    } else if (statistics_ == Statistics::Dumped) {
        if (!has_statistics_)
            note_("No m5_reset_stats came before the only dump, so it made no region.");
        send("drop", statistics_name);
    }
}

} // namespace twz
