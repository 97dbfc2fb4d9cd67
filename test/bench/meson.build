test(
  'kernel benchmark',
  python,
  args: ['-B', kernel_bench_script, '--build', meson.project_build_root(), '--check', '--no-plot', '--gpu=gfx1030', '--gpu=gfx1100'],
  depends: [products, kernel_bench],
  timeout: 900,
)
test(
  'kernel benchmark report',
  python,
  args: ['-B', files('report_test.py'), meson.project_build_root()],
  depends: [products, kernel_bench],
  timeout: 300,
)
