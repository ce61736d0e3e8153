# The readers' sources that take untrusted input, built again for libFuzzer.
set(live ${PROJECT_SOURCE_DIR}/live)
file(GLOB sources CONFIGURE_DEPENDS ${live}/ctf/*.c ${live}/ctf/*/*.c
	${live}/relay/*.c ${live}/files/*.c)
list(FILTER sources EXCLUDE REGEX "/(channel|identity|listing|recording|resolver|source|url)\\.c$")
add_library(fuzzed STATIC check.c ${sources} ${live}/binding.c ${live}/system/failure.c
	${live}/relay/viewer/protocol.c ${PROJECT_SOURCE_DIR}/providers/event.c)
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzzed PUBLIC PkgConfig::GLIB jansson)
target_compile_options(fuzzed PUBLIC
	-g -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzzed PUBLIC -fsanitize=fuzzer,address,undefined)

add_custom_target(fuzzers)
foreach(name metadata packet viewer)
	add_executable(fuzz_${name} fuzz_${name}.c)
	target_link_libraries(fuzz_${name} PRIVATE fuzzed)
	add_dependencies(fuzzers fuzz_${name})
endforeach()
