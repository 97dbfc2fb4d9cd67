# The pages call nvcc.
if nvcc.found()
  test(
    'manual',
    python,
    args: ['-B', files('run_pages.py'), '--build', meson.project_build_root()],
    depends: products,
    timeout: 900,
  )
endif

test('troubleshooting', python, args: ['-B', files('troubleshooting_test.py')])
