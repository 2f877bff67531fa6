// models/tage.hh as gem5's predictors of directions and of targets
#pragma once

#include "arch/x86/pcstate.hh"
#include "cpu/pred/btb.hh"
#include "cpu/pred/indirect.hh"
#include "gem5-ext/compat/version.hh"
#include "gem5-ext/part.hh"
#include "models/handover.hh"
#include "models/lru_table.hh"
#include "models/tage.hh"

namespace twz::ext::compat
{

class Predictor : public Part<DirectionPredictor>
{
  public:
    Predictor(const DirectionPredictorParams &params, const Extras & /*extras*/) : Part(params) {}

    bool lookup(gem5::ThreadID /*thread*/, gem5::Addr pc, void *&record) override
    {
        const Tage::Guess guess = tables_.predict(pc, path_);
        record = new Record{path_, guess};
        return guess.taken;
    }

    void updateHistories(gem5::ThreadID /*thread*/, gem5::Addr pc, bool unconditional, bool taken,
                         gem5::Addr target,
#if !TWZ_GEM5_24
                         const gem5::StaticInstPtr & /*branch*/,
#endif
                         void *&record) override
    {
        if (unconditional)
            record = new Record{path_, std::nullopt};
        if (taken)
            path_.taken(pc, target);
    }

    void squash(gem5::ThreadID /*thread*/, void *&record) override { path_ = take(record)->before; }

    // Once more if it was wrong, and then as it retires
    void update(gem5::ThreadID /*thread*/, gem5::Addr pc, bool taken, void *&record, bool wrong,
                const gem5::StaticInstPtr & /*branch*/, gem5::Addr target) override
    {
        if (wrong) {
            path_ = static_cast<Record *>(record)->before;
            if (taken)
                path_.taken(pc, target);
        } else if (const std::optional<Tage::Guess> guess = take(record)->guess) {
            tables_.train(*guess, taken);
        }
    }

    void learn(const Handover::Branch &branch)
    {
        if (branch.flow == isa::x86::Flow::Conditional)
            tables_.train(tables_.predict(branch.pc, path_), branch.taken);
        if (branch.taken || branch.flow != isa::x86::Flow::Conditional)
            path_.taken(branch.pc, branch.target);
    }

  private:
    struct Record {
        Tage::Path before;
        std::optional<Tage::Guess> guess;
    };

    static std::unique_ptr<Record> take(void *&record)
    {
        return std::unique_ptr<Record>(static_cast<Record *>(std::exchange(record, nullptr)));
    }

    Tage tables_;
    Tage::Path path_;
};

class TargetPredictor : public Part<gem5::branch_prediction::IndirectPredictor>
{
  public:
    TargetPredictor(const gem5::IndirectPredictorParams &params, const Extras & /*extras*/)
        : Part(params)
    {
    }

    void reset() override {}

    const gem5::PCStateBase *lookup(gem5::ThreadID /*thread*/, gem5::InstSeqNum /*number*/,
                                    gem5::Addr pc, void *& /*record*/) override
    {
        const uint64_t target = targets_.predict(pc, path_);
        return target != 0 ? new gem5::X86ISA::PCState(target) : nullptr;
    }

    // For every branch as it is predicted, and once more if that was wrong
    void update(gem5::ThreadID /*thread*/, gem5::InstSeqNum /*number*/, gem5::Addr pc, bool wrong,
                bool taken, const gem5::PCStateBase &target,
                gem5::branch_prediction::BranchType kind, void *&record) override
    {
        using gem5::enums::BranchType;
        if (record == nullptr)
            record = new Tage::Path(path_);
        path_ = *static_cast<Tage::Path *>(record);
        const bool indirect =
            kind == BranchType::CallIndirect || kind == BranchType::IndirectUncond;
        if (wrong && indirect && target.microPC() == 0)
            targets_.correct(pc, path_, target.instAddr());
        if (taken)
            path_.taken(pc, target.instAddr());
    }

    void squash(gem5::ThreadID thread, gem5::InstSeqNum number, void *&record) override
    {
        if (record != nullptr)
            path_ = *static_cast<Tage::Path *>(record);
        commit(thread, number, record);
    }

    void commit(gem5::ThreadID /*thread*/, gem5::InstSeqNum /*number*/, void *&record) override
    {
        delete static_cast<Tage::Path *>(std::exchange(record, nullptr));
    }

    // `last` is where it went the time before.
    void learn(const Handover::Branch &branch, uint64_t last)
    {
        using isa::x86::Flow;
        if (branch.flow == Flow::IndirectCall || branch.flow == Flow::IndirectJump)
            if (const uint64_t guess = targets_.predict(branch.pc, path_);
                (guess != 0 ? guess : last) != branch.target)
                targets_.correct(branch.pc, path_, branch.target);
        if (branch.taken || branch.flow != Flow::Conditional)
            path_.taken(branch.pc, branch.target);
    }

  private:
    TargetsByPath targets_;
    Tage::Path path_;
};

// gem5 24.0's own has only one way.
class TargetBuffer : public Part<gem5::branch_prediction::BranchTargetBuffer>
{
  public:
    using Kind = gem5::branch_prediction::BranchType;

    TargetBuffer(const gem5::BranchTargetBufferParams &params, const Extras & /*extras*/)
        : Part(params)
    {
    }

    void memInvalidate() override {}
    bool valid(gem5::ThreadID /*thread*/, gem5::Addr pc) override
    {
        return targets_.peek(pc) != nullptr;
    }
    const gem5::StaticInstPtr getInst(gem5::ThreadID /*thread*/, gem5::Addr /*pc*/) override
    {
        return nullptr; // only for a decoupled front end
    }

    const gem5::PCStateBase *lookup(gem5::ThreadID /*thread*/, gem5::Addr pc,
                                    Kind /*kind*/) override
    {
        return targets_.find(pc);
    }

    void update(gem5::ThreadID /*thread*/, gem5::Addr pc, const gem5::PCStateBase &target,
                Kind /*kind*/, gem5::StaticInstPtr /*branch*/) override
    {
        targets_.erase(pc);
        targets_.insert(pc, target.as<gem5::X86ISA::PCState>());
    }

  private:
    LruTable<gem5::X86ISA::PCState> targets_{target_buffer_entries, target_buffer_ways};
};

} // namespace twz::ext::compat
