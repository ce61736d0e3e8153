# Compiles the recorder's probes for the kernel, to be embedded in the library `live`. Without the
# tools for that, the program is built all the same, and traces with LTTng alone.
pkg_check_modules(LIBBPF QUIET IMPORTED_TARGET libbpf>=1.0)
find_program(BPF_CLANG clang)
if(BPF_CLANG)
	execute_process(COMMAND ${BPF_CLANG} -print-targets OUTPUT_VARIABLE clang_targets ERROR_QUIET)
endif()

if(NOT (SCHEDWATCH_EBPF AND LIBBPF_FOUND AND clang_targets MATCHES "bpf" AND CMAKE_SIZEOF_VOID_P EQUAL 8))
	message(STATUS "The eBPF recorder is left out; it takes clang, libbpf 1.0 and a 64-bit machine")
	target_compile_definitions(live PRIVATE HAVE_RECORDER=0)
	set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/probes.c PROPERTIES HEADER_FILE_ONLY ON)
	return()
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|s390x)$")
	set(store_order STORES_ARE_ORDERED=1)
else()
	set(store_order STORES_ARE_ORDERED=0)
endif()

set(probes_folder ${CMAKE_CURRENT_LIST_DIR})
set(probes_object ${PROJECT_BINARY_DIR}/probes.bpf.o)
set(probes_flags -target bpf -O2 -g -std=gnu11 -ffreestanding -Wall -Wextra -Wconversion -Wshadow
	-I${PROJECT_SOURCE_DIR} -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
	-idirafter/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -D${store_order})
foreach(folder IN LISTS LIBBPF_INCLUDE_DIRS)
	list(APPEND probes_flags -idirafter${folder})
endforeach()
if(SCHEDWATCH_WERROR)
	list(APPEND probes_flags -Werror)
endif()
# For the linters.
list(JOIN probes_flags "\n" flag_lines)
file(WRITE ${PROJECT_BINARY_DIR}/probes.flags "${flag_lines}\n")

file(GLOB probes_sources ${probes_folder}/bpf/*)
add_custom_command(OUTPUT ${probes_object} VERBATIM
	COMMAND ${BPF_CLANG} ${probes_flags} -c ${probes_folder}/bpf/probes.c -o ${probes_object}
	DEPENDS ${probes_sources} ${probes_folder}/record.h ${PROJECT_SOURCE_DIR}/providers/event.h)
set_source_files_properties(${probes_folder}/probes.c PROPERTIES OBJECT_DEPENDS ${probes_object}
	COMPILE_DEFINITIONS "PROBES_OBJECT=\"${probes_object}\";${store_order}")
target_compile_definitions(live PRIVATE HAVE_RECORDER=1)
target_link_libraries(live PUBLIC PkgConfig::LIBBPF)
