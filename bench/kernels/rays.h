#pragma once

// A box around spheres. A leaf's box is that of one sphere, and its `left` is negative.
struct alignas(16) Node {
  float low[3];
  int left;
  float high[3];
  int right;
};

struct Ray {
  float origin[3];
  float direction[3];
};

constexpr float kFar = 100;
