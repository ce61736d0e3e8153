cmake_minimum_required(VERSION 3.18)
project(schedwatch VERSION 0.2.0 LANGUAGES C
	DESCRIPTION "Live alerts on vCPU preemption and context-switch spikes, from LTTng")

option(SCHEDWATCH_WERROR "Treat warnings as errors" OFF)
option(SCHEDWATCH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SCHEDWATCH_FUZZ "Build the fuzzers, which need clang" OFF)
option(SCHEDWATCH_EBPF "Build the eBPF recorder, if clang and libbpf are there" ON)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

add_compile_definitions(_GNU_SOURCE SCHEDWATCH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wno-overlength-strings)
if(SCHEDWATCH_WERROR)
	add_compile_options(-Werror)
endif()
if(SCHEDWATCH_SANITIZE)
	add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g -O1)
	add_link_options(-fsanitize=address,undefined)
endif()

# Events pass through several files each, so inlining across them is worth a fifth of the time.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT SCHEDWATCH_SANITIZE)
	set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(LIVE_LIBS REQUIRED IMPORTED_TARGET babeltrace2 jansson)
pkg_check_modules(PROGRAM_LIBS REQUIRED IMPORTED_TARGET sqlite3 inih libdw libelf zlib ncursesw)
find_library(LIBEV ev REQUIRED)
find_library(LIBIBERTY iberty REQUIRED)

# For a library that live/system/library.h loads: finds its headers, and defines NAME_SONAME.
# NAME_PACKAGE is set to Debian's name for it.
macro(find_loaded_library name module)
	pkg_check_modules(${name} REQUIRED ${module})
	list(GET ${name}_LINK_LIBRARIES 0 library)
	get_filename_component(library ${library} REALPATH)
	if(NOT library MATCHES "([^/]+)\\.so\\.([0-9]+)[^/]*$")
		message(FATAL_ERROR "${library} is not a shared library; install ${module}'s")
	endif()
	add_compile_definitions(${name}_SONAME="${CMAKE_MATCH_1}.so.${CMAKE_MATCH_2}")
	set(${name}_PACKAGE ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
	include_directories(SYSTEM ${${name}_INCLUDE_DIRS})
endmacro()
find_loaded_library(CURL libcurl)
find_loaded_library(LTTNG_CTL lttng-ctl)
find_loaded_library(MICROHTTPD libmicrohttpd)
find_loaded_library(SYSTEMD libsystemd)

# One library per folder; each may use only those above it.
function(add_layer name folder)
	file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
	list(FILTER sources EXCLUDE REGEX "/src/main\\.c$|/recorder/bpf/")
	add_library(${name} STATIC ${sources})
	target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
	target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()
add_layer(providers providers PkgConfig::GLIB m)
add_layer(live live providers PkgConfig::LIVE_LIBS ${LIBEV} ${CMAKE_DL_LIBS})
add_layer(program src live PkgConfig::PROGRAM_LIBS ${LIBIBERTY} Threads::Threads)
include(live/recorder/probes.cmake)

# The demo's recordings are part of the program, so that they are found wherever that is installed.
set(fixtures ${PROJECT_SOURCE_DIR}/tests/fixtures)
set_source_files_properties(src/commands/demo_relay.c PROPERTIES
	OBJECT_DEPENDS "${fixtures}/tour.tar.xz;${fixtures}/fused.tar.xz"
	COMPILE_DEFINITIONS DEMO_RECORDINGS="${fixtures}")

add_executable(schedwatch src/main.c)
target_link_libraries(schedwatch PRIVATE program)

include(contrib/packaging/install.cmake)

if(SCHEDWATCH_FUZZ)
	add_subdirectory(tests/fuzz)
endif()
if(BUILD_TESTING)
	enable_testing()
	add_subdirectory(tests)
endif()
