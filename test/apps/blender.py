# /// app
# pypi = ["bpy==4.5.3"]
# conda = [
#   "python=3.11", "pip", "libgl", "libxkbcommon",
#   "xorg-libsm", "xorg-libx11", "xorg-libxfixes", "xorg-libxi", "xorg-libxrender", "xorg-libxxf86vm",
# ]
# kernels = ["integrator_intersect_closest", "integrator_shade_surface", "integrator_shade_shadow"]
# ///
"""Renders a textured cube on a floor with Cycles on CUDA, against Cycles on the CPU."""

import os

import bpy
import numpy as np

SIZE, SAMPLES = 32, 4


def build_scene():
    """Blender starts with a cube, a lamp and a camera."""
    image = bpy.data.images.new("grid", 64, 64)
    image.generated_type = "COLOR_GRID"
    tree = bpy.data.materials["Material"].node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = image
    tree.links.new(texture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    bpy.ops.mesh.primitive_plane_add(size=8, location=(0, 0, -1))

    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.resolution_x = scene.render.resolution_y = SIZE
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.cycles.samples = SAMPLES
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    return scene


def render(scene, device, seed):
    scene.cycles.device, scene.cycles.seed = device, seed
    scene.render.filepath = os.path.abspath(f"{device}-{seed}.exr")
    bpy.ops.render.render(write_still=True)
    return np.array(bpy.data.images.load(scene.render.filepath).pixels).reshape(-1, 4)[:, :3]


# For the GPUs that it knows, 8.6 among them, Cycles loads machine code without PTX.
os.environ["CUVEE_CC"] = "9.0"

scene = build_scene()
expected = render(scene, "CPU", seed=0)
noise = np.abs(render(scene, "CPU", seed=1) - expected).mean()

preferences = bpy.context.preferences.addons["cycles"].preferences
preferences.compute_device_type = "CUDA"
preferences.refresh_devices()
for device in preferences.devices:
    device.use = device.type == "CUDA"
difference = np.abs(render(scene, "GPU", seed=0) - expected).mean()

print(f"mean {expected.mean():.5f}; the GPU differs from the CPU by {difference:.5f}, and another seed by {noise:.5f}")
assert 0 < noise < expected.mean() / 2
assert difference < noise / 10
