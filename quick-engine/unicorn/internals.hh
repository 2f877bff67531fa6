// This folder has every use of the internals of Unicorn 2.1.4. Its public interface cannot deliver
// exceptions, change ring, replace an instruction or report virtual addresses cheaply. So these
// files read its state by offset, and replace some of its functions at link time: SConstruct passes
// --wrap for each name that their object files define with that prefix.
#pragma once

#include <unicorn/unicorn.h>

#include <cstddef>

#include "quick-engine/unicorn/cpu.hh"

static_assert(UC_API_MAJOR == 2 && UC_API_MINOR == 1 && UC_API_PATCH == 4);

#define REAL(name) __real_##name##_x86_64
#define WRAP(name) __wrap_##name##_x86_64

extern "C" {
void x86_cpu_do_interrupt_x86_64(void *cpu);
void do_interrupt_x86_hardirq_x86_64(void *env, int vector, int hardware);
[[noreturn]] void raise_exception_err_ra_x86_64(void *env, int vector, int code, uintptr_t site);
[[noreturn]] void cpu_loop_exit_x86_64(void *cpu);
void helper_check_exit_request_x86_64(uc_engine *engine, uint32_t in_delay_slot);
bool cpu_restore_state_x86_64(void *cpu, uintptr_t site, bool will_exit);
uint32_t cpu_cc_compute_all_x86_64(void *env, int operation);
void tlb_set_page_x86_64(void *cpu, uint64_t address, uint64_t physical, int rights, int mmu_index,
                         uint64_t size);
void tlb_flush_x86_64(void *cpu);
void *probe_access_x86_64(void *env, uint64_t address, int size, int kind, int mmu_index,
                          uintptr_t site);
uint64_t qemu_ram_addr_from_host_x86_64(uc_engine *engine, void *data);
uint64_t get_page_addr_code_x86_64(void *env, uint64_t address);
void tb_invalidate_phys_range_x86_64(uc_engine *engine, uint64_t start, uint64_t end);
}

namespace twz::quick::unicorn
{

template <class T>
struct Field {
    ptrdiff_t offset;
    T &in(void *base) const { return *reinterpret_cast<T *>(static_cast<char *>(base) + offset); }
};

struct Segment {
    uint32_t selector;
    uint64_t base;
    uint32_t limit;
    uint32_t flags;
};

struct alignas(64) TlbEntry {
    uint64_t pages[3]; // for reading, writing and fetching, with flags in the low bits
    uint64_t frame;
    uintptr_t to_host;
};

struct TlbTable {
    uintptr_t byte_mask;
    TlbEntry *entries;
};

constexpr Field<void *> engine_cpu{440};
constexpr Field<void *> cpu_env{296};
constexpr Field<int> cpu_exception{33184};
constexpr Field<int> cpu_exit_request{35392}; // below 0 if there is one
constexpr Field<uint16_t> block_size{20};
// CPUX86State
constexpr Field<TlbTable[3]> env_tlbs{-64};
constexpr Field<uint64_t[16]> env_registers{0};
constexpr Field<uint64_t> env_pc{128};
constexpr Field<uint64_t> env_system_flags{136};
constexpr Field<uint64_t> env_condition_source{152};
constexpr Field<uint32_t> env_condition_operation{168};
constexpr Field<int32_t> env_direction{172};
constexpr Field<uint32_t> env_hidden_flags{176};
constexpr Field<Segment[6]> env_segments{184};
constexpr Field<uint64_t[5]> env_control{424};
constexpr Field<uint64_t> env_efer{592};
constexpr Field<uint64_t> env_star{4824};
constexpr Field<uint64_t> env_lstar{4840};
constexpr Field<uint64_t> env_syscall_mask{4856};
constexpr Field<int> env_error_code{5384};
constexpr Field<int> env_is_software_interrupt{5388};
constexpr Field<uc_engine *> env_engine{7000};

enum SegmentIndex : uint8_t { Cs = 1, Ss = 2, Fs = 4, Gs = 5 };
constexpr int user_mmu_index = 1;
constexpr int kernel_mmu_index = 2;
constexpr uint32_t mmu_index_mask = 0xf;
constexpr uint64_t page_may_hold_code = 0x400;
constexpr uint32_t conditions_are_flags = 1;
constexpr uint32_t interrupt_shadow = 8;
constexpr uint32_t code_is_32_bit = 0x10;
constexpr uint32_t segments_have_bases = 0x40;
constexpr uint32_t code_is_64_bit = 0x8000;
constexpr int exception_halt = 0x10001; // ends uc_emu_start
constexpr uint64_t arithmetic_flags = 0x8d5;
constexpr uint64_t direction_flag = 0x400;
constexpr uint64_t interrupt_flag = 0x200;
constexpr uint64_t resume_flag = 0x10000;

enum AccessKind : uint8_t { Read, Write, Fetch };

inline bool announcing;

// Of the core that runs
inline uc_engine *engine;
inline void *cpu;
inline void *env;
inline Cpu *core;
inline CpuEvents *events;

inline int own_mmu_index()
{
    return (env_hidden_flags.in(env) & 3) == isa::user_ring ? user_mmu_index : kernel_mmu_index;
}

inline TlbEntry &tlb_entry(uint64_t address, unsigned mmu_index)
{
    const TlbTable &table = env_tlbs.in(env)[mmu_index];
    return table.entries[address / isa::page_size & table.byte_mask / sizeof(TlbEntry)];
}

// Unicorn asks for an exit after an access to no memory. Its code would call a helper to look after
// every access and at every block, but translation.cc leaves those calls out.
inline void exit_if_asked(uintptr_t site)
{
    if (cpu_exit_request.in(cpu) >= 0)
        return;
    cpu_restore_state_x86_64(cpu, site, true);
    helper_check_exit_request_x86_64(engine, 0);
}

// translation.cc
const isa::x86::Instruction &instruction_at(uint64_t pc);
// False if blocks already end with the instruction at this PC
bool end_blocks_after(uint64_t pc);

} // namespace twz::quick::unicorn
