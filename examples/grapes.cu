// Ray-traces a bunch of grapes on the GPU, compares every pixel with the same code run on the host, and writes a PNG.
// It is an ordinary CUDA program, which knows nothing of cuvee.
//
//   grapes FILE.png [WIDTH]
//
// It uses only operations that IEEE 754 defines exactly, and is built without fused multiply-adds, so the two pictures
// must be identical.

#include <png.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define ANYWHERE __host__ __device__ inline

struct Vector {
  float x, y, z;
};
using Colour = Vector;

ANYWHERE Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
ANYWHERE Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
ANYWHERE Vector operator*(Vector a, Vector b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
ANYWHERE Vector operator*(Vector a, float scale) { return {a.x * scale, a.y * scale, a.z * scale}; }
ANYWHERE float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
ANYWHERE Vector unit(Vector a) { return a * (1 / sqrtf(dot(a, a))); }
ANYWHERE Vector mix(Vector a, Vector b, float share) { return a + (b - a) * share; }
ANYWHERE Vector reflect(Vector direction, Vector normal) { return direction - normal * (2 * dot(direction, normal)); }
ANYWHERE float clamp(float value) { return fminf(fmaxf(value, 0), 1); }
ANYWHERE float square(float value) { return value * value; }

// Rises smoothly from 0 to 1 as its argument does.
ANYWHERE float ease(float value) { return square(clamp(value)) * (3 - 2 * clamp(value)); }

struct Grape {
  Vector centre;
  float radius;
  Colour skin, flesh;
};

constexpr int kGrapes = 44;

// The table is the plane y = 0.
struct Scene {
  Grape grapes[kGrapes];
  Vector light;
};

struct Hit {
  int grape = -1;
  float distance = 1e9F;
};

ANYWHERE Hit nearest_grape(const Scene& scene, Vector origin, Vector direction) {
  Hit hit;
  for (int index = 0; index < kGrapes; ++index) {
    const Vector to_centre = scene.grapes[index].centre - origin;
    const float along = dot(to_centre, direction);
    const float inside = square(scene.grapes[index].radius) + square(along) - dot(to_centre, to_centre);
    if (inside <= 0 || along <= 0) continue;
    const float distance = along - sqrtf(inside);
    if (distance < hit.distance) hit = {index, distance};
  }
  return hit;
}

struct Exposure {
  float to_light = 1, to_room = 1;
};

// Spheres cast soft shadows that have a closed form, so one pass over them replaces hundreds of rays.
ANYWHERE Exposure exposure(const Scene& scene, Vector point, Vector normal, int own_grape) {
  Exposure result;
  for (int index = 0; index < kGrapes; ++index) {
    const Vector to_centre = scene.grapes[index].centre - point;
    const float radius = scene.grapes[index].radius;
    const float distance_squared = dot(to_centre, to_centre);
    if (index == own_grape || distance_squared > 36) continue;
    const float nearness = 1 / sqrtf(distance_squared);
    result.to_room *= 1 - clamp(dot(to_centre, normal) * nearness * square(radius * nearness));
    const float along = dot(to_centre, scene.light);
    const float miss_squared = distance_squared - square(along);
    const float blur = 0.22F * along;
    if (along <= 0 || miss_squared > square(radius + blur)) continue;
    result.to_light *= ease(0.5F + (sqrtf(fabsf(miss_squared)) - radius) / (2 * blur));
  }
  return result;
}

ANYWHERE Colour shade_grape(const Scene& scene, Vector origin, Vector direction, Hit hit) {
  const Grape& grape = scene.grapes[hit.grape];
  const Vector point = origin + direction * hit.distance;
  const Vector normal = unit(point - grape.centre);
  const Exposure open = exposure(scene, point, normal, hit.grape);
  const float lit = dot(normal, scene.light);
  const float edge = square(square(1 + dot(normal, direction)));

  const Colour room = mix({0.75F, 0.55F, 0.4F}, {0.55F, 0.6F, 0.8F}, 0.5F + 0.5F * normal.y) * open.to_room;
  const Colour diffuse = grape.skin * (room + Colour{2.2F, 2, 1.7F} * (clamp(lit) * open.to_light));
  const Colour glow = grape.flesh * (ease(0.55F - 0.7F * lit) * (0.12F + open.to_room));
  const Colour sheen = room * (0.015F + 0.45F * edge);
  const float to_lamp = dot(reflect(direction, normal), scene.light);
  const float highlight = (1.6F * square(ease(14 * to_lamp - 13)) + 0.06F * ease(3 * to_lamp - 2)) * open.to_light;
  return diffuse + glow + sheen + Colour{1, 0.97F, 0.92F} * highlight;
}

ANYWHERE Colour trace(const Scene& scene, Vector origin, Vector direction) {
  const Hit hit = nearest_grape(scene, origin, direction);
  if (hit.grape >= 0) return shade_grape(scene, origin, direction, hit);

  const Vector point = origin + direction * (-origin.y / direction.y);
  const Exposure open = exposure(scene, point, {0, 1, 0}, -1);
  const float spot = 1 / square(1 + 0.012F * dot(point, point));
  const Colour table =
      Colour{0.34F, 0.27F, 0.25F} * open.to_room + Colour{1.5F, 1.15F, 0.75F} * (open.to_light * spot * spot);

  const Vector mirrored = reflect(direction, {0, 1, 0});
  const Hit image = nearest_grape(scene, point, mirrored);
  if (image.grape < 0) return table * spot;
  return mix(table * spot, shade_grape(scene, point, mirrored, image),
             0.75F * square(clamp(1 - 0.4F * image.distance)));
}

ANYWHERE unsigned char to_byte(float light) { return 255 * sqrtf(clamp(1.25F * light / (0.75F + light))); }

ANYWHERE uchar4 draw_pixel(const Scene& scene, int x, int y, int width, int height) {
  const Vector eye = {0, 6.5F, -13};
  const Vector forward = unit({0, -5.5F, 13}), right = {1, 0, 0}, up = {0, forward.z, -forward.y};
  const float step = 0.76F / width;
  Colour sum = {0, 0, 0};
  for (int sample = 0; sample < 4; ++sample) {
    // A rotated grid, which smooths edges at any angle.
    const float u = x - 0.5F * width + 0.125F + 0.25F * sample;
    const float v = 0.5F * height - y - 0.125F - 0.25F * (0x8D >> 2 * sample & 3);
    sum = sum + trace(scene, eye, unit(forward + right * (u * step) + up * (v * step)));
  }
  return {to_byte(sum.x / 4), to_byte(sum.y / 4), to_byte(sum.z / 4), 255};
}

__constant__ Scene device_scene;

__global__ void draw(uchar4* picture, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) picture[y * width + x] = draw_pixel(device_scene, x, y, width, height);
}

namespace {

float random_share() { return static_cast<float>(drand48()); }

// The grapes crowd towards the stalk's top, which makes the bunch taper.
Vector on_stalk(int grape) {
  const float share = 1.0F * grape / kGrapes;
  return mix({-2.1F, 1.1F, 1.0F}, {3.4F, 0.3F, -0.4F}, 0.3F * share + 0.7F * share * square(share));
}

// Pulls grapes towards the stalk and pushes them apart, until they only touch.
Scene arrange_grapes() {
  constexpr int kLoose = 3;
  constexpr Vector kLoosePlaces[kLoose] = {{2.9F, 0, -2.6F}, {1.7F, 0, -3.3F}, {-3.3F, 0, -2.1F}};
  Scene scene = {.light = unit({-0.6F, 0.72F, -0.42F})};
  srand48(7);
  for (int index = 0; index < kGrapes; ++index) {
    const Vector scatter = Vector{random_share(), random_share(), random_share()} - Vector{0.5F, 0.5F, 0.5F};
    const float ripeness = random_share();
    scene.grapes[index] = {index < kLoose ? kLoosePlaces[index] : on_stalk(index) + scatter,
                           0.47F + 0.1F * random_share(),
                           mix({0.07F, 0.003F, 0.014F}, {0.016F, 0.004F, 0.028F}, ripeness),
                           mix({0.3F, 0.005F, 0.012F}, {0.07F, 0.002F, 0.02F}, ripeness)};
  }
  scene.grapes[1].skin = {0.2F, 0.27F, 0.025F};
  scene.grapes[1].flesh = {0.42F, 0.4F, 0.02F};

  for (int round = 0; round < 200; ++round) {
    for (Grape& grape : scene.grapes) {
      for (const Grape& other : scene.grapes) {
        const Vector apart = grape.centre - other.centre;
        const float overlap = grape.radius + other.radius - sqrtf(dot(apart, apart));
        if (&other != &grape && overlap > 0) grape.centre = grape.centre + unit(apart) * (overlap / 2);
      }
      grape.centre.y = fmaxf(grape.centre.y, grape.radius);
    }
    for (int index = kLoose; index < kGrapes && round < 180; ++index) {
      scene.grapes[index].centre = mix(scene.grapes[index].centre, on_stalk(index), 0.03F);
    }
  }
  return scene;
}

void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "grapes: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

std::vector<uchar4> draw_on_gpu(const Scene& scene, int width, int height) {
  std::vector<uchar4> picture(width * height);
  uchar4* device_picture = nullptr;
  require(cudaMalloc(&device_picture, picture.size() * sizeof(uchar4)));
  require(cudaMemcpyToSymbol(device_scene, &scene, sizeof scene));
  draw<<<dim3((width + 7) / 8, (height + 7) / 8), dim3(8, 8)>>>(device_picture, width, height);
  require(cudaGetLastError());
  require(cudaMemcpy(picture.data(), device_picture, picture.size() * sizeof(uchar4), cudaMemcpyDeviceToHost));
  require(cudaFree(device_picture));
  return picture;
}

int count_wrong_pixels(const Scene& scene, const std::vector<uchar4>& picture, int width, int height) {
  int wrong = 0;
  for (int index = 0; index < width * height; ++index) {
    const uchar4 drawn = picture[index], expected = draw_pixel(scene, index % width, index / width, width, height);
    wrong += drawn.x != expected.x || drawn.y != expected.y || drawn.z != expected.z || drawn.w != expected.w;
  }
  return wrong;
}

}  // namespace

int main(int argc, char** argv) {
  const int width = argc == 3 ? static_cast<int>(std::strtol(argv[2], nullptr, 10)) : 800;
  const int height = width * 9 / 16;
  if (argc < 2 || argc > 3 || width < 16 || width > 16384) {
    std::fprintf(stderr, "usage: grapes FILE.png [WIDTH, from 16 to 16384]\n");
    return 2;
  }

  cudaDeviceProp gpu;
  require(cudaGetDeviceProperties(&gpu, 0));
  std::printf("Drawing %d x %d pixels on %s.\n", width, height, gpu.name);
  std::fflush(stdout);
  const Scene scene = arrange_grapes();
  const std::vector<uchar4> picture = draw_on_gpu(scene, width, height);

  png_image image = {.version = PNG_IMAGE_VERSION, .width = unsigned(width), .height = unsigned(height)};
  image.format = PNG_FORMAT_RGBA;
  if (png_image_write_to_file(&image, argv[1], 0, picture.data(), 0, nullptr) == 0) {
    std::fprintf(stderr, "grapes: cannot write %s: %s\n", argv[1], image.message);
    return 1;
  }

  const int wrong = count_wrong_pixels(scene, picture, width, height);
  std::printf("%d of %d pixels are the same as the host's.\n", width * height - wrong, width * height);
  std::printf("The picture is in %s\n", argv[1]);
  return wrong == 0 ? 0 : 1;
}
