# Run by CPack on the staged files: what Debian's policy asks beyond a plain installation.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
set(changelog "${share}/doc/schedwatch/changelog")

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE "${changelog}" "schedwatch (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Built from the sources of version ${CPACK_PACKAGE_VERSION}.

 -- ${CPACK_PACKAGE_CONTACT}  ${date}
")
file(GLOB pages "${share}/man/man*/*")
execute_process(COMMAND chmod 644 "${changelog}")
execute_process(COMMAND gzip -9n "${changelog}" ${pages} RESULT_VARIABLE failed)
if(failed)
	message(FATAL_ERROR "Cannot compress the manual pages; install gzip")
endif()
