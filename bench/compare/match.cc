#include "bench/compare/match.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <utility>

#include "bench/common/clock.h"
#include "bench/common/text.h"

namespace tw::bench {
namespace {

constexpr double kTurnSeconds = 2e-3;  // Short turns spread any drift over all the contestants.
constexpr size_t kMinRounds = 5;

size_t CountRunningThreads() {
  size_t running = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string stat;  // "id (name) state ...".
    std::getline(std::ifstream(task.path() / "stat"), stat);
    if (stat.find(") R ") != std::string::npos) ++running;
  }
  return running;
}

// A worker that still spins would take a core from the next contestant.
void WaitForWorkersToSleep(const std::string& contestant) {
  constexpr double kPatienceSeconds = 5;
  for (const double start = Now(); CountRunningThreads() > 1;) {
    if (Now() - start > kPatienceSeconds) {
      throw Error(contestant, "its idle threads keep spinning; unset OMP_WAIT_POLICY");
    }
  }
}

}  // namespace

bool Match::Includes(const std::string& contestant) const {
  return std::ranges::find(rules_.contestants, contestant) != rules_.contestants.end();
}

Calls Match::CallsOf(const std::string& library, const MakeCalls& make) {
  Peer* peer = field_.Find(library, rules_.threads);
  if (peer == nullptr) return {};
  peer->Activate();
  return make(*peer);
}

void Match::Enter(const std::string& contestant, const std::string& library, const MakeCalls& make,
                  const Check& check) {
  if (!Includes(contestant)) return;
  EnterOn(contestant == kOneThread ? 1 : rules_.threads, contestant, library, make, check);
  // A peer may be better off leaving the other threads idle.
  if (library != kOurs && rules_.threads > 1) EnterOn(1, contestant, library, make, check);
}

void Match::EnterOn(size_t threads, const std::string& contestant, const std::string& library,
                    const MakeCalls& make, const Check& check) {
  Peer* peer = field_.Find(library, threads);
  if (peer == nullptr) return;
  peer->Activate();
  const double start = Now();
  Calls calls = make(*peer);
  const double creating = Now() - start;
  for (Call& call : calls) {
    if (threads < rules_.threads && library != kOurs) call.setting += ", one thread";
    if (library != kOurs && library != contestant) call.setting = library + " " + call.setting;
    if (const std::optional<std::string> fault = check(call)) {
      const std::string who = contestant + " (" + call.setting + ")";
      if (library == kOurs) throw Error(who, *fault);
      std::printf("%s is left out of the next row: %s\n", who.c_str(), fault->c_str());
    } else {
      entries_.push_back({contestant, library, peer, std::move(call),
                          creating / static_cast<double>(calls.size())});
    }
  }
  peer->Rest();
}

Call Match::EnterOurs(const MakeCalls& make, const Check& check) {
  const size_t first = entries_.size();
  Enter(kOurs, kOurs, make, check);
  if (entries_.size() == first) throw Error(kOurs, "it cannot run this shape");
  Enter(kOneThread, kOurs, make, check);
  return entries_[first].call;
}

void Match::TakeTurn(Entry& entry, double duration, Caches caches) const {
  entry.peer->Activate();
  if (caches == Caches::kCold) {
    bandwidth_.FlushCaches();
  } else {
    // The untimed calls bring back this contestant's caches, branch history and workers.
    SecondsPerRun(entry.call.run, duration / 2);
  }
  entry.samples.push_back(SecondsPerRun(entry.call.run, caches == Caches::kCold ? 0 : duration));
  if (rules_.threads > 1) {
    entry.peer->Rest();
    WaitForWorkersToSleep(entry.contestant);
  }
}

// Judges by each setting's best turn, so that one disturbed turn cannot put out a peer's fastest.
void Match::DropSlowSettings(double margin) {
  std::map<std::string, double> best;
  for (const Entry& entry : entries_) {
    const double seconds = std::ranges::min(entry.samples);
    double& contestants = best.try_emplace(entry.contestant, seconds).first->second;
    contestants = std::min(contestants, seconds);
  }
  std::erase_if(entries_, [&](const Entry& entry) {
    return std::ranges::min(entry.samples) > margin * best[entry.contestant];
  });
}

// A peer's fallback may take a second a call. Once another peer is far ahead, more rounds of it
// could not change the ratio.
void Match::MarkOutclassed() {
  constexpr double kLongSeconds = 20e-3;
  constexpr double kFarAhead = 4;
  const auto is_peer = [](const Entry& entry) { return entry.library != kOurs; };
  for (Entry& entry : entries_) {
    const double seconds = std::ranges::min(entry.samples);
    entry.outclassed =
        is_peer(entry) && seconds > kLongSeconds &&
        std::ranges::any_of(entries_, [&](const Entry& other) {
          return is_peer(other) && std::ranges::min(other.samples) * kFarAhead < seconds;
        });
  }
}

Timings Match::Play(Caches caches) {
  if (rules_.threads > 1) WaitForWorkersToSleep("a peer");
  const double turn = std::min(kTurnSeconds, rules_.budget / 50);
  for (const double margin : {3.0, 1.3, 1.08}) {
    for (Entry& entry : entries_) {
      const auto settings = std::ranges::count(entries_, entry.contestant, &Entry::contestant);
      if (entry.samples.empty() || (settings > 1 && !entry.outclassed)) {
        TakeTurn(entry, turn / 2, caches);
      }
    }
    DropSlowSettings(margin);
    MarkOutclassed();
  }

  for (Entry& entry : entries_) {
    if (!entry.outclassed) entry.samples.clear();
  }
  const double start = Now();
  for (size_t round = 0; round < kMinRounds || Now() - start < rules_.budget; ++round) {
    for (Entry& entry : entries_) {
      if (!entry.outclassed) TakeTurn(entry, turn, caches);
    }
    std::ranges::reverse(entries_);  // So that nobody always follows the same contestant.
  }

  Timings timings;
  for (const Entry& entry : entries_) {
    const Timing timing = {Median(entry.samples), entry.call.setting, entry.create_seconds};
    Timing& best = timings.try_emplace(entry.contestant, timing).first->second;
    if (timing.seconds < best.seconds) best = timing;
  }
  entries_.clear();
  return timings;
}

}  // namespace tw::bench
