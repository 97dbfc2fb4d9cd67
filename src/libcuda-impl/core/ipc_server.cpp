#include "libcuda-impl/core/ipc_server.h"

#include <pthread.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "libcuda-impl/core/driver.h"
#include "support/blocked_signals.h"
#include "support/error.h"
#include "support/log.h"

namespace cuvee::driver::ipc {
namespace {

[[noreturn]] void fail_to(const char* action) { throw std::system_error(errno, std::generic_category(), action); }

Descriptor new_socket() {
  Descriptor result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!result) fail_to("socket");
  return result;
}

// `call` is bind or connect.
bool at_address_of(std::uint64_t server, const Descriptor& socket, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = cuvee::format("cuvee-{:016x}", server).copy(address.sun_path + 1, sizeof address.sun_path);
  const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + length;
  return TEMP_FAILURE_RETRY(call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size)) == 0;
}

// A request is a key. The reply is an offset with a descriptor attached, or else the end of the connection.
struct Reply {
  std::uint64_t offset = 0;
  iovec data{&offset, sizeof offset};
  alignas(cmsghdr) char attachment[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = attachment, .msg_controllen = sizeof attachment};
};

void send_file(const Descriptor& client, const hsa::FilePart& part) {
  Reply reply{part.offset};
  cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int file = part.file.get();
  std::memcpy(CMSG_DATA(header), &file, sizeof file);
  TEMP_FAILURE_RETRY(sendmsg(client.get(), &reply.message, MSG_NOSIGNAL));
}

hsa::FilePart receive_file(const Descriptor& server) {
  Reply reply;
  if (TEMP_FAILURE_RETRY(recvmsg(server.get(), &reply.message, MSG_CMSG_CLOEXEC)) != sizeof reply.offset) return {};
  const cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
  int file = -1;
  std::memcpy(&file, CMSG_DATA(header), sizeof file);
  return {Descriptor(file), reply.offset};
}

bool is_trusted(const Descriptor& client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

struct Server {
  const std::uint64_t id = random_id();
  std::mutex mutex;
  std::map<std::uint64_t, std::function<hsa::FilePart()>> offers;
  Descriptor listener;  // from the first offer on

  void start();
  void serve();
  void answer(const Descriptor& client);
};

Server& server() {
  static auto* const instance = new Server;
  return *instance;
}

void Server::start() {
  Descriptor socket = new_socket();
  if (!at_address_of(id, socket, bind) || listen(socket.get(), SOMAXCONN) != 0) fail_to("listen");
  const BlockedSignals blocked;
  std::thread([this] { serve(); }).detach();
  listener = std::move(socket);
  // A child that outlived this process would keep clients waiting.
  pthread_atfork(nullptr, nullptr, [] { server().listener = {}; });
}

void Server::serve() {
  const int socket = [this] {
    const std::lock_guard lock(mutex);
    return listener.get();
  }();
  while (true) {
    const Descriptor client(accept4(socket, nullptr, nullptr, SOCK_CLOEXEC));
    if (client) {
      answer(client);
    } else if (errno == EBADF || errno == ENOTSOCK || errno == EINVAL) {
      return;  // The program has closed it.
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void Server::answer(const Descriptor& client) {
  // A client that has been stopped must not hold up the others for ever.
  constexpr timeval kPatience{.tv_sec = 10};
  setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  std::uint64_t key = 0;
  if (!is_trusted(client) || !client.read_all(reinterpret_cast<char*>(&key), sizeof key)) return;
  try {
    const std::lock_guard lock(mutex);
    const auto found = offers.find(key);
    if (found != offers.end() && process_status() == CUDA_SUCCESS) send_file(client, found->second());
  } catch (const std::exception& error) {
    log::error("another process asked for shared memory: {}", error.what());
  }
}

}  // namespace

std::uint64_t random_id() {
  std::uint64_t id = 0;
  if (TEMP_FAILURE_RETRY(getrandom(&id, sizeof id, 0)) != sizeof id) fail_to("getrandom");
  return id | 1;
}

Offer::Offer(std::function<hsa::FilePart()> make_file) : ticket_{server().id, random_id()} {
  const std::lock_guard lock(server().mutex);
  if (!server().listener) server().start();
  server().offers.emplace(ticket_.key, std::move(make_file));
}

Offer::~Offer() {
  const std::lock_guard lock(server().mutex);
  server().offers.erase(ticket_.key);
}

bool is_from_this_process(const Ticket& ticket) { return ticket.server == server().id; }

hsa::FilePart redeem(const Ticket& ticket) {
  const Descriptor socket = new_socket();
  const bool asked = at_address_of(ticket.server, socket, connect) &&
                     TEMP_FAILURE_RETRY(send(socket.get(), &ticket.key, sizeof ticket.key, MSG_NOSIGNAL)) > 0;
  return asked ? receive_file(socket) : hsa::FilePart{};
}

}  // namespace cuvee::driver::ipc
