#include "cuvee/bench/result.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

#include "support/format.h"

namespace cuvee::bench {
namespace {

using NamedCode = launch_log::Log::NamedCode;

class Summary {
 public:
  explicit Summary(const Recording& recording) : recording_(recording), simulated_(recording.simulated()) {}

  void add(const Process& process) {
    std::map<std::pair<std::uint32_t, BlockSize>, Row*> rows;
    std::vector<Row*> first_user(process.codes.size());
    for (const Launch& launch : process.launches) {
      Row*& row = rows[{launch.code, launch.block}];
      if (row == nullptr) row = &row_for(process.codes[launch.code], launch.block);
      if (first_user[launch.code] == nullptr) first_user[launch.code] = row;
      add(launch, *row);
    }
    for (std::size_t index = 0; index < process.codes.size(); ++index) {
      const NamedCode& code = process.codes[index];
      Row* row = first_user[index];
      // Code that only answered a question of the program's still counts for its kernel.
      if (row == nullptr) row = first_rows_[{code.kernel, code.module, code.device}];
      const double wait = code.ready_at - code.asked_at;
      if (row != nullptr) row->result.compile_ns += wait;
      compile_ns_ += wait;
    }
  }

  void finish(Result& result) {
    for (auto& [key, row] : rows_) {
      row.result.cost = Statistics::of(std::move(row.costs));
      for (std::size_t i = 0; i < row.counts.size(); ++i) row.result.counts[recording_.count_names[i]] = row.counts[i];
      result.kernels.push_back(std::move(row.result));
    }
    std::ranges::stable_sort(result.kernels, std::greater(), [](const KernelResult& one) { return one.cost.total; });
    result.compile_ns = compile_ns_;
  }

 private:
  struct Row {
    KernelResult result;
    std::vector<double> costs;
    std::vector<std::uint64_t> counts;
  };
  using Kernel = std::tuple<std::string, Hash, std::uint32_t>;  // with its module and its device

  Row& row_for(const NamedCode& code, const BlockSize& block) {
    const Kernel kernel{code.kernel, code.module, code.device};
    const std::string gpu = code.gpu.data();
    const Row fresh{{code.kernel, code.device, gpu, block, 0, {}, 0, code.vgprs, code.sgprs}};
    Row& row = rows_.try_emplace({kernel, gpu, block, {code.vgprs, code.sgprs, code.static_lds}}, fresh).first->second;
    if (first_rows_[kernel] == nullptr) first_rows_[kernel] = &row;
    return row;
  }

  void add(const Launch& launch, Row& row) const {
    KernelResult& result = row.result;
    ++result.calls;
    result.lds = std::max(result.lds, launch.lds);
    result.scratch = std::max(result.scratch, launch.scratch);
    result.occupancy = std::min<double>(result.occupancy, launch.occupancy);
    if (!simulated_ && launch.end != 0) row.costs.push_back(launch.end - std::min(launch.start, launch.end));
    if (launch.counts.empty()) return;
    row.costs.push_back(launch.counts.front());
    row.counts.resize(std::max(row.counts.size(), launch.counts.size()));
    for (std::size_t i = 0; i < launch.counts.size(); ++i) row.counts[i] += launch.counts[i];
  }

  const Recording& recording_;
  const bool simulated_;
  std::map<std::tuple<Kernel, std::string, BlockSize, std::array<std::uint32_t, 3>>, Row> rows_;
  std::map<Kernel, Row*> first_rows_;
  double compile_ns_ = 0;
};

std::vector<std::string> notes_on(const Recording& recording, const std::vector<KernelResult>& kernels) {
  std::vector<std::string> notes;
  if (const int signal = recording.ending.signal; signal != 0) {
    notes.push_back(cuvee::format("The program was ended by signal {} ({}).", signal, strsignal(signal)));
  } else if (recording.ending.code != 0) {
    notes.push_back(cuvee::format("The program ended with status {}.", recording.ending.code));
  }
  std::uint64_t calls = 0, measured = 0;
  for (const KernelResult& kernel : kernels) calls += kernel.calls, measured += kernel.cost.count;
  if (measured < calls) {
    const char* why = recording.lost_launches() ? "have no figure" : "were not seen to finish";
    notes.push_back(cuvee::format("{} of {} launches {}, and count only as calls.", calls - measured, calls, why));
  }
  for (const Process& process : recording.processes) {
    if (!process.ran_out_of_room && !process.still_runs) continue;
    notes.push_back(cuvee::format("Process {} ({}) {}, so its later launches are missing.", process.id,
                                  process.name.data(),
                                  process.ran_out_of_room ? "could not write its log" : "still ran"));
  }
  return notes;
}

}  // namespace

Statistics Statistics::of(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const auto at = [&](double share) {
    const double place = share * (values.size() - 1);
    return std::lerp(values[std::floor(place)], values[std::ceil(place)], place - std::floor(place));
  };
  return {values.size(), std::accumulate(values.begin(), values.end(), 0.0), at(0), at(0.25), at(0.5), at(0.75), at(1)};
}

Result summarise(const Recording& recording, Result::Kind kind, std::vector<std::string> command) {
  Result result{kind, std::move(command), recording.simulated(), recording.ending.status()};
  Summary summary(recording);
  for (const Process& process : recording.processes) summary.add(process);
  summary.finish(result);
  result.notes = notes_on(recording, result.kernels);
  result.complete = result.notes.empty();
  return result;
}

}  // namespace cuvee::bench
