// The little of a PC's I/O ports that a stock Linux needs: the sending half of a serial port, a
// calendar clock that stands still, the address register of an empty PCI bus, and the reset
// register. Any other port reads as all ones. None of them takes time or interrupts.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace twz
{

class PcPorts
{
  public:
    static constexpr const char *log_name = "serial.log";
    static constexpr const char *reset_message = "it reset the machine";

    explicit PcPorts(std::string log_path) : log_path_(std::move(log_path)) {}

    uint32_t read(uint16_t port) const
    {
        switch (port) {
        case CalendarData:
            return calendar();
        case LineControl:
            return line_control_;
        case LineStatus:
            return transmitter_empty;
        case PciAddress:
            return pci_address_;
        case Reset:
            return 0;
        default:
            return UINT32_MAX;
        }
    }

    // False if it resets the machine
    bool write(uint16_t port, uint32_t value)
    {
        if (port == CalendarIndex)
            calendar_index_ = value & 0x7f;
        else if (port == PciAddress)
            pci_address_ = value;
        else if (port == LineControl)
            line_control_ = value;
        else if (port == Transmit && (line_control_ & divisor_latch) == 0)
            transmit(static_cast<char>(value));
        return port != Reset || (value & reset_cpu) == 0;
    }

  private:
    enum Port : uint16_t {
        CalendarIndex = 0x70,
        CalendarData = 0x71,
        Transmit = 0x3f8,
        LineControl = 0x3fb,
        LineStatus = 0x3fd,
        PciAddress = 0xcf8,
        Reset = 0xcf9,
    };
    static constexpr uint8_t divisor_latch = 0x80;
    static constexpr uint8_t transmitter_empty = 0x60;
    static constexpr uint8_t reset_cpu = 4;

    // 1 January 2020 in BCD, where twix's clock starts too
    uint8_t calendar() const
    {
        constexpr uint8_t registers[] = {0, 0, 0, 0, 0, 0, 4, 1, 1, 0x20, 0x26, 2, 0, 0x80};
        return calendar_index_ < sizeof registers ? registers[calendar_index_] : 0;
    }

    // On the quick engine each core has its own ports, so a whole line is appended at once.
    void transmit(char letter)
    {
        if (letter != '\r')
            line_ += letter;
        if (letter == '\n') {
            std::ofstream(log_path_, std::ios::app) << line_;
            line_.clear();
        }
    }

    std::string log_path_;
    std::string line_;
    uint32_t pci_address_ = 0;
    uint8_t line_control_ = 0;
    uint8_t calendar_index_ = 0;
};

} // namespace twz
