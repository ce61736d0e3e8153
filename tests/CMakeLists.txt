pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
if(CMOCKA_VERSION VERSION_LESS 2)
	add_compile_definitions(assert_int_in_range=assert_in_range assert_uint_in_range=assert_in_range)
endif()

add_compile_definitions(FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# unit/FOLDER/test_NAME.c tests FOLDER/. Other files there are helpers for that folder's tests.
foreach(pair providers:providers live:live src:program)
	string(REPLACE ":" ";" pair ${pair})
	list(GET pair 0 folder)
	list(GET pair 1 library)
	file(GLOB helpers CONFIGURE_DEPENDS unit/${folder}/*.c)
	file(GLOB tests CONFIGURE_DEPENDS unit/${folder}/test_*.c)
	list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
	if(helpers)
		add_library(${folder}_helpers STATIC ${helpers})
		target_link_libraries(${folder}_helpers PUBLIC ${library} PkgConfig::CMOCKA)
		set(library ${folder}_helpers)
	endif()
	foreach(source ${tests})
		get_filename_component(name ${source} NAME_WE)
		add_executable(${folder}_${name} ${source})
		target_link_libraries(${folder}_${name} PRIVATE ${library} PkgConfig::CMOCKA)
		add_test(NAME unit/${folder}/${name} COMMAND ${folder}_${name})
	endforeach()
endforeach()

target_link_libraries(src_helpers PUBLIC providers_helpers)

# tools/NAME.c is a program for the end-to-end tests and the benchmarks.
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE program)
endforeach()

# Debian's pytest belongs to Debian's Python, whatever comes first on PATH.
find_program(PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite ${suites})
	get_filename_component(name ${suite} NAME_WE)
	add_test(NAME e2e/${name} COMMAND ${PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${suite})
	set_tests_properties(e2e/${name} PROPERTIES TIMEOUT 300
		ENVIRONMENT SCHEDWATCH_BUILD=${PROJECT_BINARY_DIR})
endforeach()
