install(TARGETS warpsight RUNTIME DESTINATION bin)
install(TARGETS warpsight-agent LIBRARY DESTINATION ${WARPSIGHT_AGENT_DIR})
install(FILES README.md NOTICES.md DESTINATION share/doc/warpsight)
install(DIRECTORY docs DESTINATION share/doc/warpsight)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME warpsight-${PROJECT_VERSION}-linux-x86_64)
include(CPack)
