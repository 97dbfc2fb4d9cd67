// The precompiled header of the files that define the command line.
#include <CLI/CLI.hpp>
