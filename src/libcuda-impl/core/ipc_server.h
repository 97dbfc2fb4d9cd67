#pragma once

#include <cstdint>
#include <functional>

#include "hsa/dma_buf.h"

// CUDA's interprocess handles are plain bytes, but device memory can cross to another process only as a file
// descriptor. So a handle holds a ticket, and a thread of the exporting process gives out the descriptor to whoever
// shows that on an abstract Unix socket. It answers only its own user, and root.
namespace cuvee::driver::ipc {

// Not zero, and not to be guessed.
std::uint64_t random_id();

struct Ticket {
  std::uint64_t server = 0;
  std::uint64_t key = 0;

  auto operator<=>(const Ticket&) const = default;
};

// Its ticket is good for as long as it lasts. The file is made anew for each request, so that a process with thousands
// of offers does not run out of descriptors.
class Offer {
 public:
  explicit Offer(std::function<hsa::FilePart()> make_file);
  ~Offer();
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;

  const Ticket& ticket() const { return ticket_; }

 private:
  Ticket ticket_;
};

bool is_from_this_process(const Ticket& ticket);

// The file is empty if the offer or its process has ended.
hsa::FilePart redeem(const Ticket& ticket);

}  // namespace cuvee::driver::ipc
