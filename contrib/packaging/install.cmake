# What `cmake --install` puts where, and the Debian package that `cpack` makes of it.
set(contrib ${PROJECT_SOURCE_DIR}/contrib)
set(data ${CMAKE_INSTALL_DATADIR}/schedwatch)

install(TARGETS schedwatch)
install(FILES docs/man/schedwatch.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES docs/man/schedwatch.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN man EXCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${contrib}/completion/schedwatch.bash RENAME schedwatch
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY ${contrib}/hooks DESTINATION ${data} FILE_PERMISSIONS
	OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(DIRECTORY ${contrib}/prometheus ${contrib}/grafana DESTINATION ${data})
install(FILES ${contrib}/systemd/ebpf-only.conf ${contrib}/systemd/unprivileged.conf
	DESTINATION ${data}/systemd)

# The prefix may still change at `cmake --install --prefix`, so files that name it are made then.
configure_file(${contrib}/packaging/install_service.cmake.in install_service.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install_service.cmake)

set(SCHEDWATCH_MAINTAINER "The schedwatch authors <schedwatch@example.org>"
	CACHE STRING "Whom the Debian package names as its maintainer")
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
	OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${contrib}/packaging/debian/finish.cmake)
set(CPACK_PACKAGE_CONTACT ${SCHEDWATCH_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "live alerts on vCPU preemption and context-switch spikes")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
	"schedwatch says within moments that a guest's vCPU is being kept off its CPU,
or that a host has begun to thrash between threads, and names who is doing it.
It traces a stock kernel with eBPF, or uses LTTng where its modules are
installed, and watches a fleet through an LTTng relay. Alerts go to a
terminal, to hooks and to Alertmanager, and metrics to Prometheus.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What dpkg-shlibdeps cannot see: programs, and the libraries that are loaded on demand. From 7.87
# on, libcurl can abandon a name look-up.
# procps has /bin/kill, for the unit's ExecReload.
# Babeltrace's ctf plugin comes in libbabeltrace2-0, which it does see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "lttng-tools (>= 2.11), tar (>= 1.23), xz-utils, procps, \
${CURL_PACKAGE} (>= 7.87), ${LTTNG_CTL_PACKAGE} (>= 2.11), ${MICROHTTPD_PACKAGE} (>= 0.9.75), \
${SYSTEMD_PACKAGE}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS curl)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lttng-modules-dkms, prometheus, prometheus-alertmanager")
foreach(file conffiles postinst prerm postrm)
	list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${contrib}/packaging/debian/${file})
endforeach()
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
