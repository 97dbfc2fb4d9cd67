// What `cuvee inspect` finds out. inspect.cpp lists the steps that fill it in.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuvee/inspect/inspect.h"
#include "cuvee/libraries.h"
#include "cuvee/nvidia_libraries.h"
#include "jit/worker_pool.h"
#include "support/gpu_target.h"

namespace cuvee::commands::inspection {

// Why a kernel fails.
struct Lack {
  std::string form;  // empty if the cause is no single instruction
  std::string reason;
  std::string place;  // FILE:LINE:COLUMN in its PTX, if that is known
};

enum class State {
  no_ptx,
  fails,
  unchecked,
  forms_known,  // each of its forms was translated in another kernel
  translated,
  compiled,
  native,  // AMDGPU machine code
};

struct Kernel {
  std::string name;
  State state = State::unchecked;
  std::vector<Lack> lacks;

  // What it and the functions that it calls are made of, as numbers that hold for the whole inspection.
  std::vector<std::uint32_t> forms;
  std::size_t size = 0;

  bool can_run() const { return state != State::no_ptx && state != State::fails; }
};

struct Module {
  const CudaFile* file;
  FoundModule found;
  std::vector<Kernel> kernels;
  std::string error;       // if it cannot be loaded
  bool is_unread = false;  // it has only NVIDIA's machine code, and too much to unpack for the names
};

struct MissingForm {
  Lack first;
  std::size_t kernels = 0;
};

struct MissingCall {
  std::string name;
  std::string feature;
  const CudaFile* file;
};

struct Library {
  std::string name;
  const NvidiaLibrary* known;
  const CudaFile* file = nullptr;
  bool is_linked = false;  // if not, a file only has its name, as for dlopen
};

enum class Runs { yes, unknown, partly, no };

struct Verdict {
  Runs runs = Runs::unknown;
  std::string summary;
  std::vector<std::string> next_steps;
  std::vector<std::string> not_checked;
};

struct Inspection {
  explicit Inspection(const InspectOptions& options);

  LoadedFiles loaded;
  const GpuTarget* target;
  Check check = Check::none;
  std::vector<Module> modules;
  std::vector<MissingForm> missing_forms;  // the commonest first
  std::vector<MissingCall> missing_calls;
  std::vector<Library> libraries;
  Verdict verdict;

  const CudaFile& file() const { return loaded.files().front(); }
  std::size_t count(State state) const;
  std::size_t count_kernels() const;
};

// The steps.
void leave_largest_cubins_unread(Inspection& inspection);
void read_kernels(Inspection& inspection, jit::WorkerPool& pool);
void check_kernels(Inspection& inspection, jit::WorkerPool& pool);
void find_missing_calls(Inspection& inspection);
Verdict judge(const Inspection& inspection);

std::string as_text(const Inspection& inspection, bool lists_all);
std::string as_json(const Inspection& inspection);

}  // namespace cuvee::commands::inspection
