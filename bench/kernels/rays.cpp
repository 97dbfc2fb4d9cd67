#include "rays.h"

#include <array>

#include "case.h"

using namespace bench;

namespace {

using Point = std::array<float, 3>;
constexpr float kRadius = 0.04F;

int build(std::vector<Node>& nodes, std::span<Point> centres, int axis) {
  Node node{.left = -1};
  for (int a = 0; a < 3; ++a) {
    const auto [low, high] = std::ranges::minmax(centres, {}, [&](const Point& centre) { return centre[a]; });
    node.low[a] = low[a] - kRadius;
    node.high[a] = high[a] + kRadius;
  }
  const int index = nodes.size();
  nodes.emplace_back();
  if (centres.size() > 1) {
    std::ranges::sort(centres, {}, [&](const Point& centre) { return centre[axis]; });
    node.left = build(nodes, centres.first(centres.size() / 2), (axis + 1) % 3);
    node.right = build(nodes, centres.subspan(centres.size() / 2), (axis + 1) % 3);
  }
  nodes[index] = node;
  return index;
}

// Tries every sphere. Not a number if the ray so nearly grazes one that rounding decides.
double nearest_hit(const Ray& ray, const std::vector<Point>& centres) {
  double nearest = kFar;
  for (const Point& centre : centres) {
    const auto offset = [&](int axis) { return 1.0 * centre[axis] - ray.origin[axis]; };
    const double along = sum_over(3, [&](int axis) { return offset(axis) * ray.direction[axis]; });
    const double square = sum_over(3, [&](int axis) { return offset(axis) * offset(axis); });
    const double inside = kRadius * kRadius - (square - along * along);
    if (std::abs(inside) < 2e-5) return NAN;
    if (inside > 0) nearest = std::min(nearest, along - std::sqrt(inside));
  }
  return nearest;
}

}  // namespace

BENCHMARK(trace_rays) {
  auto centres = tabulate(512, [&](int) {
    const auto values = c.random<float>(3);
    return Point{values[0], values[1], values[2]};
  });
  std::vector<Node> nodes;
  build(nodes, centres, 0);
  const int side = 48 * static_cast<int>(std::sqrt(c.scale()));
  std::vector<Ray> rays;
  std::vector<double> expected;
  for (int pixel = 0; pixel < side * side; ++pixel) {
    const int row = pixel / side;
    const float x = (pixel % side + 0.5F) / side - 0.5F, y = (row + 0.5F) / side - 0.5F;
    const float length = std::hypot(x, y, 1.0F);
    const Ray ray{{0, 0, -2}, {x / length, y / length, 1 / length}};
    const double distance = nearest_hit(ray, centres);
    if (std::isnan(distance)) continue;
    rays.push_back(ray);
    expected.push_back(distance);
  }
  const int n = rays.size();
  const auto distances = c.zeros<float>(n);
  c.launch(covering(n, 128), n, c.upload(nodes), c.upload(rays), distances);
  c.expect(distances, expected, 2e-5);
}
