#include "device.h"
#include "rays.h"

// The distance to the nearest sphere of a bounding-volume hierarchy.
KERNEL trace_rays(int n, const Node* __restrict__ nodes, const Ray* __restrict__ rays, float* __restrict__ distances) {
  if (thread_number() >= n) return;
  const Ray ray = rays[thread_number()];
  const float inverse[3] = {1 / ray.direction[0], 1 / ray.direction[1], 1 / ray.direction[2]};
  float nearest = kFar;
  int stack[64];
  int depth = 0;
  stack[depth++] = 0;
  while (depth > 0) {
    const Node node = nodes[stack[--depth]];
    float enter = 0, leave = nearest;
    for (int axis = 0; axis < 3; ++axis) {
      const float a = (node.low[axis] - ray.origin[axis]) * inverse[axis];
      const float b = (node.high[axis] - ray.origin[axis]) * inverse[axis];
      enter = fmaxf(enter, fminf(a, b));
      leave = fminf(leave, fmaxf(a, b));
    }
    if (enter > leave) continue;
    if (node.left >= 0) {
      stack[depth++] = node.right;
      stack[depth++] = node.left;
      continue;
    }
    const float radius = 0.5f * (node.high[0] - node.low[0]);
    float along = 0, square = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const float offset = node.low[axis] + radius - ray.origin[axis];
      along += offset * ray.direction[axis];
      square += offset * offset;
    }
    const float inside = radius * radius - (square - along * along);
    if (inside > 0) nearest = fminf(nearest, along - sqrtf(inside));
  }
  distances[thread_number()] = nearest;
}
