# Make reads this file after CmdStan's own makefile, to which it adds the resident engine's library.

RESIDENT_FLAGS = -shared -fPIC -fvisibility=hidden -DNDEBUG -fno-math-errno -DSTAN_NO_RANGE_CHECKS
ifeq ($(OS),Linux)
# The library gets a private C++ runtime, since Python may already have loaded an older one.
RESIDENT_FLAGS += -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL
endif
ifeq ($(shell uname -m),x86_64)
RESIDENT_FLAGS += -march=native
endif

%/resident.so: %/resident.cpp %/program.hpp
	$(CXX) $(CXXFLAGS) $(CPPFLAGS) $(RESIDENT_FLAGS) $< -o $@

# This target prints what the cache's key needs to know of the compiler and its flags. It is the default because
# naming any target makes CmdStan's makefile check the dates of all of Stan's headers, which is slow.
.DEFAULT_GOAL := settings
.PHONY: settings
settings:
	$(info $(shell $(CXX) --version) $(shell $(CXX) -dumpmachine))
	$(info $(COMPILE.cpp) $(CXXFLAGS_PROGRAM))
	$(info $(LINK.cpp) $(CMDSTAN_MAIN_O) $(LDLIBS))
	@:
