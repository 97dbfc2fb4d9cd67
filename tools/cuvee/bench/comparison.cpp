#include "cuvee/bench/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "cuvee/bench/report.h"
#include "support/demangle.h"
#include "support/error.h"

namespace cuvee::bench {

Comparison::Comparison(const Result& before, const Result& after) : before_(before), after_(after) {
  if (before.simulated != after.simulated) {
    fail(ErrorKind::unsupported, "cannot compare the simulator's counts with a GPU's times.");
  }
  if (before.kind != after.kind) fail(ErrorKind::unsupported, "cannot compare a program's result with one kernel's.");
  if (after.kind == Result::Kind::kernel) {
    Row& row = rows_.emplace_back(short_name(after.kernels.front().name));
    add(row.before, before.kernels.front(), before.kind);
    add(row.after, after.kernels.front(), after.kind);
    return;
  }
  std::map<std::string, Row> by_name;
  Row total{"all kernels"};
  for (const auto& [result, side] : {std::pair(&before, &Row::before), std::pair(&after, &Row::after)}) {
    for (const KernelResult& kernel : result->kernels) {
      add(by_name.try_emplace(kernel.name, short_name(kernel.name)).first->second.*side, kernel, result->kind);
      add(total.*side, kernel, result->kind);
    }
  }
  for (auto& [name, row] : by_name) rows_.push_back(std::move(row));
  std::ranges::stable_sort(rows_, std::greater(), [](const Row& row) {
    return std::abs(row.after.value_or(Side()).cost - row.before.value_or(Side()).cost);
  });
  rows_.push_back(std::move(total));
}

void Comparison::add(std::optional<Side>& side, const KernelResult& kernel, Result::Kind kind) {
  const Side known = side.value_or(Side());
  side = {known.cost + (kind == Result::Kind::kernel ? kernel.cost.median : kernel.cost.total),
          known.calls + kernel.calls,
          std::max(known.vgprs, kernel.vgprs),
          std::max(known.lds, kernel.lds),
          std::max(known.scratch, kernel.scratch),
          std::min(known.occupancy, kernel.occupancy)};
}

std::optional<double> Comparison::Row::change() const {
  if (!before || !after || before->cost == 0) return {};
  return 100 * (after->cost - before->cost) / before->cost;
}

std::vector<std::string> Comparison::cells(const Row& row) const {
  const auto cost = [&](const std::optional<Side>& side) { return side ? amount(side->cost, after_.simulated) : "-"; };
  const auto both = [&](const auto& show) {
    const std::string before = show(row.before ? *row.before : *row.after);
    const std::string after = show(row.after ? *row.after : *row.before);
    return before == after ? after : before + " -> " + after;
  };
  const auto number = [&](auto field) { return both([&](const Side& side) { return std::to_string(side.*field); }); };
  const std::string change = row.change()  ? cuvee::format("{:+.1f}%", *row.change())
                             : !row.before ? "new"
                             : !row.after  ? "gone"
                                           : "-";
  std::vector<std::string> cells{cost(row.before), cost(row.after), change, number(&Side::calls)};
  if (after_.kind == Result::Kind::program && &row == &rows_.back()) {
    cells.resize(8);
  } else {
    cells.insert(cells.end(), {number(&Side::vgprs), number(&Side::lds), number(&Side::scratch),
                               both([](const Side& side) { return cuvee::format("{:.1f}%", 100 * side.occupancy); })});
  }
  cells.push_back(row.name);
  return cells;
}

std::string Comparison::verdict() const {
  const Statistics &before = before_.kernels.front().cost, &after = after_.kernels.front().cost;
  if (after_.kind != Result::Kind::kernel || before.median == after.median) return "";
  const bool overlap = before.lower_quartile <= after.upper_quartile && after.lower_quartile <= before.upper_quartile;
  return overlap ? "The middle halves of the two sets of launches overlap, so the change may be noise.\n" : "";
}

std::string Comparison::text() const {
  const std::string figure = after_.kind == Result::Kind::kernel ? " median" : " total";
  std::vector<std::vector<std::string>> rows{
      {"Old" + figure, "New" + figure, "Change", "Calls", "VGPRs", "LDS", "Scratch", "Occupancy", "Kernel"}};
  for (const Row& row : rows_) rows.push_back(cells(row));
  std::string text = cuvee::format("Old: {}\nNew: {}\n{}{}{}", title(before_), title(after_),
                                   after_.simulated ? kCountsAreNotTimes : "", table(rows), verdict());
  for (const std::string& note : before_.notes) text += "Old: " + one_line(note) + "\n";
  for (const std::string& note : after_.notes) text += "New: " + one_line(note) + "\n";
  return text;
}

std::string Comparison::complaint(double limit) const {
  // A run that ended early would pass for a fast one.
  if (!before_.complete || !after_.complete) {
    return cuvee::format("the {} result is incomplete, so it cannot show that the limit holds.",
                         after_.complete ? "old" : "new");
  }
  const Row& worst = *std::ranges::max_element(rows_, {}, &Row::change);
  if (worst.change().value_or(0) <= limit) return "";
  return cuvee::format("the figure for {} has grown by {:.1f}%, which is above the limit of {}%.", one_line(worst.name),
                       *worst.change(), limit);
}

}  // namespace cuvee::bench
