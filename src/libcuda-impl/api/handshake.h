#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// NVIDIA's runtime refuses to start unless the driver answers this challenge.
// The constants and the message's layout were published by the ZLUDA project.
namespace cuvee::api {

using Digest = std::array<std::uint8_t, 16>;

// RFC 1319, with its erratum.
Digest md2(std::string_view message);

struct Challenge {
  struct Device {
    std::array<std::uint8_t, 16> uuid;
    std::uint32_t pci_domain, pci_bus, pci_device;
  };

  std::uint32_t driver_version, version, process, thread;
  std::uint64_t runtime_table, handshake_table, handshake_function, time;
  std::span<const Device> devices;
};

Digest answer(const Challenge& challenge);

}  // namespace cuvee::api
