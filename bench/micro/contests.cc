#include "bench/micro/contests.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <set>
#include <span>

#include "bench/common/table.h"
#include "bench/common/text.h"
#include "gen/families.h"
#include "src/runtime/select.h"

namespace tw::bench {
namespace {

// A rule that names its tiles, and so suits every family.
struct Row {
  TableRow fields;
  Rule<void> rule;
  std::vector<std::string> tiles;
  std::vector<Row> trials = {};
};

using Table = std::vector<const Row*>;
using Installer = std::function<std::function<void()>(const Table&)>;

Row ParseRow(const TableRow& fields) {
  const auto number = [&](const std::string& column) {
    return static_cast<uint32_t>(ParseSize(fields.Text(column), fields.where + ": " + column, 0));
  };
  const std::vector<std::string_view> tiles = Split(fields.Text("tiles"), " ");
  if (tiles.empty()) throw Error(fields.where, "a rule needs a tile");
  Row row = {.fields = fields,
             .rule = {*FindIsa(fields.Text("isa").c_str()), {}, {}, {number("nc"), number("kc")}},
             .tiles = {tiles.begin(), tiles.end()}};
  if (const std::string& core = fields.Text("core"); !core.empty()) {
    row.rule.core = core == "in_order" ? Core::kInOrder : Core::kOutOfOrder;
  }
  row.rule.model = static_cast<uint32_t>(std::strtoul(fields.Text("model").c_str(), nullptr, 16));
  return row;
}

// The family's rules, with their trials, less whatever this CPU cannot run.
std::vector<Row> RulesOf(const std::string& family, const std::vector<TableRow>& file) {
  std::vector<Row> rules;
  bool rule_is_kept = false;
  for (const TableRow& fields : file) {
    if (fields.Text("family") != family) continue;
    const bool runs = tw_cpu_supports(fields.Text("isa").c_str());
    if (fields.Text("kind") == "rule") {
      rule_is_kept = runs;
      if (runs) rules.push_back(ParseRow(fields));
    } else if (runs && rule_is_kept) {
      // As it would be in a tuning file, so that a little core's rule leaves the big core's alone.
      rules.back().trials.emplace_back(ParseRow(fields)).rule.model = IdentifyCurrentCore().model;
    }
  }
  return rules;
}

template <typename Kernel>
Installer InstallerFor(std::span<const Kernel* const> registry,
                       void (*replace)(std::span<const Rule<Kernel>>)) {
  return [=](const Table& table) {
    // Operators point into their tables, so these last as long as the generated ones.
    static std::deque<std::vector<const Kernel*>> tile_lists;
    static std::deque<std::vector<Rule<Kernel>>> tables;
    std::vector<Rule<Kernel>>& rules = tables.emplace_back();
    for (const Row* row : table) {
      std::vector<const Kernel*>& own = tile_lists.emplace_back();
      for (const std::string& name : row->tiles) {
        const auto found = std::ranges::find(registry, name, &Kernel::name);
        if (found == registry.end()) {
          throw Error(row->fields.where,
                      name + " is not in this build; generate from the same spec, and rebuild");
        }
        own.push_back(*found);
      }
      rules.push_back({row->rule.isa, row->rule.core, own, row->rule.blocks, row->rule.model});
    }
    return [replace, &rules] { replace(rules); };
  };
}

// An operator reports the main core's kernel, even where this thread's core runs another rule.
void AddContests(const std::vector<Row>& rules, const Installer& installer,
                 std::vector<Contest>& contests) {
  Table table;
  for (const Row& row : rules) table.push_back(&row);
  const std::function<void()> restore = installer(table);
  restore();

  const Cpu& cpu = HostCpu();
  std::set<std::string> seen;
  for (const Row& main : rules) {
    const std::string& requests = main.fields.Text("requests");
    if (!main.rule.AppliesTo(cpu, cpu.main_core) || !seen.insert(requests).second) continue;
    const auto own = std::ranges::find_if(table, [&](const Row* row) {
      return row->fields.Text("requests") == requests && row->rule.AppliesTo(cpu, CurrentCore());
    });
    if (own == table.end() || (*own)->trials.empty()) continue;
    Contest contest = {main.tiles, {(*own)->fields.Text("label"), restore}, {}};
    for (const Row& trial : (*own)->trials) {
      Table changed = table;
      changed.insert(changed.begin() + (own - table.begin()), &trial);
      contest.trials.push_back({trial.fields.Text("label"), installer(changed)});
    }
    contests.push_back(std::move(contest));
  }
}

}  // namespace

std::vector<Contest> LoadContests(const std::string& file) {
  const std::vector<TableRow> rows = ParseTable(
      ReadFile(file), file,
      {"kind", "family", "requests", "isa", "core", "model", "nc", "kc", "tiles", "label"});
  std::vector<Contest> contests;
  ForEachFamily([&](const char* family, auto registry, auto replace) {
    const std::vector<Row> rules = RulesOf(family, rows);
    if (!rules.empty()) AddContests(rules, InstallerFor(registry, replace), contests);
  });
  return contests;
}

}  // namespace tw::bench
