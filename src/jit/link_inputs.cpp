#include "jit/link_inputs.h"

#include "fatbin/host_object.h"
#include "support/error.h"

namespace cuvee::jit {

std::vector<Image> images_in_host_object(std::string_view bytes, const std::string& origin, int compute_capability) {
  if (!fatbin::is_host_object(bytes)) {
    fail(ErrorKind::invalid_image, "{} is neither an object file nor an archive.", origin);
  }
  std::vector<Image> images;
  for (const std::string_view fatbinary : fatbin::linkable_fatbinaries(bytes)) {
    images.push_back(Image::from_bytes(std::string(fatbinary), origin, compute_capability));
  }
  return images;
}

}  // namespace cuvee::jit
