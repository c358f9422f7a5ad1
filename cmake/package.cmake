install(TARGETS warpsight RUNTIME DESTINATION bin)
install(TARGETS warpsight-agent LIBRARY DESTINATION ${WARPSIGHT_AGENT_DIR})
file(GLOB licences packaging/*.txt)
install(FILES README.md CHANGELOG.md NOTICES.md ${licences} DESTINATION share/doc/warpsight)
install(DIRECTORY docs DESTINATION share/doc/warpsight)
install(FILES packaging/warpsight-monitor.service DESTINATION share/systemd/user)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME warpsight-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
# Otherwise the tarball waits for every test program.
set(CMAKE_SKIP_PACKAGE_ALL_DEPENDENCY ON)
include(CPack)
