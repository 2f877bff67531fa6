#include "models/marks.hh"

#include <twz/m5ops.h>

namespace twz
{

namespace
{

std::string work_name(uint64_t number)
{
    return "work_" + std::to_string(number);
}

} // namespace

void M5Regions::send(const char *edge, const std::string &name, uint64_t thread) const
{
    send_({edge, TWZ_WORK_REGION, thread, name});
}

void M5Regions::work(bool begin, uint64_t number, uint64_t thread)
{
    uint64_t &passes = open[number];
    if (!begin && passes == 0) {
        note_("An m5_work_end had no m5_work_begin of its number, so it made no region.");
        return;
    }
    passes += begin ? 1 : -1;
    send(begin ? "begin" : "end", work_name(number), thread);
}

void M5Regions::statistics(bool dump, bool reset)
{
    if (last_call != Statistics::Untouched) {
        send(dump ? "end" : "drop", statistics_name);
        has_statistics_ |= dump;
    }
    send("begin", statistics_name);
    last_call = reset && !dump ? Statistics::Reset : Statistics::Dumped;
}

void M5Regions::program_ends()
{
    for (const auto &[number, passes] : open) {
        for (uint64_t left = passes; left != 0; left--) {
            note_("An m5_work_begin had no m5_work_end, so its pass lasts to the program's end.");
            send("end", work_name(number));
        }
    }
    if (last_call == Statistics::Reset) { // gem5 dumps at its exit
        note_("No dump followed the last m5_reset_stats, so its pass lasts to the program's end.");
        send("end", statistics_name);
    } else if (last_call == Statistics::Dumped) {
        if (!has_statistics_)
            note_("No m5_reset_stats came before the only dump, so it made no region.");
        send("drop", statistics_name);
    }
}

} // namespace twz
