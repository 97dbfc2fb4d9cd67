subdir('isa')
subdir('kfd')
