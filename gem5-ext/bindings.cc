// The Python module. gem5 fills a parameter struct by attribute and calls its create(). Ours are
// the stock base's struct with a dictionary, which collects the parameters that the class adds.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <twz/m5ops.h>

#include "cpu/base.hh"
#include "gem5-ext/compat/predictor.hh"
#include "gem5-ext/compat/region_statistics.hh"
#include "gem5-ext/cpu/counting.hh"
#include "gem5-ext/cpu/debugger.hh"
#include "gem5-ext/cpu/host.hh"
#include "gem5-ext/cpu/tlb.hh"
#include "gem5-ext/handover/takeover.hh"
#include "gem5-ext/instructions/decoder.hh"
#include "gem5-ext/memory/core_link.hh"
#include "gem5-ext/memory/dram.hh"
#include "gem5-ext/memory/nvm.hh"
#include "gem5-ext/memory/prefetch_gate.hh"
#include "gem5-ext/memory/probe.hh"
#include "models/supervisor.hh"
#include "params/X86Decoder.hh"
#include "params/X86ISA.hh"

namespace py = pybind11;

namespace twz::ext
{
namespace
{

template <class T>
using Unowned = std::unique_ptr<T, py::nodelete>;

// A parameter's name is its key with "_" for the dot.
Extras extras_of(const py::object &params)
{
    Extras extras;
    for (const auto &[key, value] : py::dict(params.attr("__dict__"))) {
        auto name = key.cast<std::string>();
        if (py::isinstance<gem5::SimObject>(value)) {
            extras.objects[name] = value.cast<gem5::SimObject *>();
            continue;
        }
        if (name == "port_port_connection_count")
            name = "port.connections";
        else if (const size_t dot = name.find('_'); dot != std::string::npos)
            name[dot] = '.';
        extras.settings.set(name, py::str(value));
    }
    return extras;
}

template <class Object, class Stock, class StockParams>
auto expose(py::module_ &module, const std::string &name)
{
    struct Params : StockParams {};
    py::class_<Params, StockParams, Unowned<Params>>(module, (name + "Params").c_str(),
                                                     py::dynamic_attr())
        .def(py::init<>())
        .def("create", [](const py::object &self) {
            return new Object(self.cast<const Params &>(), extras_of(self));
        });
    return py::class_<Object, Stock, Unowned<Object>>(module, name.c_str())
        .def("counters", &Object::counters, py::return_value_policy::reference);
}

using Values = std::map<std::string, std::string>;

Settings settings_of(const Values &values)
{
    Settings settings;
    for (const auto &[key, value] : values)
        settings.set(key, value);
    return settings;
}

// For the probe, which has no cores
Moment moment_of_parts(const std::vector<const Counters *> &parts)
{
    Moment moment;
    for (const Counters *part : parts)
        for (const Counter &counter : part->all())
            moment.counts.emplace_back(counter.name, counter.value);
    return moment;
}

void expose_counting(py::module_ &module)
{
    constexpr auto reference = py::return_value_policy::reference;
    const py::class_<Counters> counters(module, "Counters");
    const py::class_<Moment> moment(module, "Moment");
    module.def("moment_of_parts", &moment_of_parts);
    py::class_<Counting::Group>(module, "Group")
        .def("add_part", &Counting::Group::add_part)
        .def("add_cache", &Counting::Group::add_cache);
    py::class_<Counting, Unowned<Counting>>(module, "Counting")
        .def(py::init([](const Values &values, uint64_t period) {
            return new Counting(settings_of(values), period);
        }))
        .def("shared", &Counting::shared, reference)
        .def("add_core", &Counting::add_core, reference)
        .def("start", &Counting::start)
        .def("watch_window", &Counting::watch_window)
        .def("carry", &Counting::carry)
        .def("total", &Counting::total)
        .def("mark", &Counting::mark, reference)
        .def("stop", &Counting::stop, reference);
}

void expose_supervisor(py::module_ &module)
{
    module.attr("WORK_PROGRAM") = TWZ_WORK_PROGRAM;
    module.attr("WORK_REGION") = TWZ_WORK_REGION;
    module.attr("WORK_SETUP_DONE") = TWZ_WORK_SETUP_DONE;
    py::class_<Mark>(module, "Mark")
        .def(py::init<std::string, uint64_t>())
        .def_readonly("edge", &Mark::edge)
        .def_readonly("item", &Mark::item)
        .def_property_readonly("name", [](const Mark &self) { return py::bytes(self.name); });
    py::class_<Supervisor>(module, "Supervisor")
        .def(py::init<const std::string &, Picoseconds, const std::string &>())
        .def("check_in", &Supervisor::check_in)
        .def("mark", &Supervisor::mark)
        .def("stop", &Supervisor::stop);
}

// A detail is the guest's, and need not be text.
using Stop = std::function<void(std::string, py::bytes, uint64_t)>;

void attach(const Values &values, std::function<void(Mark)> mark, Stop stop)
{
    Host::attach(settings_of(values), {std::move(mark), std::move(stop)});
}

void expose_takeover(py::module_ &module)
{
    py::class_<Takeover>(module, "Takeover")
        .def(py::init<const std::string &, gem5::Tick>())
        .def("load_memory", &Takeover::load_memory)
        .def("load_core", &Takeover::load_core)
        .def("note_shared_lines", &Takeover::note_shared_lines)
        .def("warm_cache", &Takeover::warm_cache)
        .def("warm_predictors", &Takeover::warm_predictors)
        .def("finish", &Takeover::finish);
}

void expose_statistics(py::module_ &module)
{
    using compat::RegionStatistics;
    py::class_<RegionStatistics>(module, "RegionStatistics")
        .def(py::init<>())
        .def("mark", &RegionStatistics::mark)
        .def("before_reset", &RegionStatistics::before_reset)
        .def("after_reset", &RegionStatistics::after_reset)
        .def("has", &RegionStatistics::has)
        .def("text", &RegionStatistics::text);
}

} // namespace
} // namespace twz::ext

PYBIND11_MODULE(_native, module)
{
    using namespace twz::ext;
    using gem5::ClockedObject;
    using gem5::ClockedObjectParams;
    namespace x86 = gem5::X86ISA;

    expose_supervisor(module);
    expose_counting(module);
    expose_takeover(module);
    expose_statistics(module);
    module.def("attach", &attach);
    expose<Isa, x86::ISA, gem5::X86ISAParams>(module, "TwzISA")
        .def("pc", &Isa::pc)
        .def("busy", &Isa::busy)
        .def("hung", &Isa::hung);
    py::class_<Debugger, Unowned<Debugger>>(module, "Debugger")
        .def(py::init<const Isa &, const std::string &>())
        .def("poll", &Debugger::poll)
        .def("finish", &Debugger::finish)
        .def("seconds_waited", &Debugger::seconds_waited);
    expose<Decoder, x86::Decoder, gem5::X86DecoderParams>(module, "TwzDecoder");
    expose<Tlb, x86::TLB, gem5::X86TLBParams>(module, "TwzTLB");
    expose<Mmu, ClockedObject, ClockedObjectParams>(module, "TwzTranslation");
    expose<PersistUnit, ClockedObject, ClockedObjectParams>(module, "TwzPersistUnit");
    expose<PrefetchGate, gem5::prefetch::Multi, gem5::MultiPrefetcherParams>(module,
                                                                             "TwzPrefetchGate")
        .def("guard", &PrefetchGate::guard);
    expose<CoreLink, ClockedObject, ClockedObjectParams>(module, "TwzCoreLink");
    expose<Probe, ClockedObject, ClockedObjectParams>(module, "TwzProbe");
    expose<compat::Predictor, compat::DirectionPredictor, compat::DirectionPredictorParams>(
        module, "TwzTage");
    expose<compat::TargetPredictor, gem5::branch_prediction::IndirectPredictor,
           gem5::IndirectPredictorParams>(module, "TwzTargets");
    expose<compat::TargetBuffer, gem5::branch_prediction::BranchTargetBuffer,
           gem5::BranchTargetBufferParams>(module, "TwzTargetBuffer");
    expose<DramMemory, gem5::memory::AbstractMemory, gem5::AbstractMemoryParams>(module, "TwzDram");
    expose<Nvm, gem5::memory::AbstractMemory, gem5::AbstractMemoryParams>(module, "TwzNvm")
        .def("save", &Nvm::save)
        .def("track_stores", &Nvm::track_stores)
        .def("unsaved", &Nvm::unsaved);
}
