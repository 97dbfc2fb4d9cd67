subdir('kfd')
subdir('isa')
