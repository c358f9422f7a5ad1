# libedit has no static build, so a self-contained package carries it, with the libraries that it needs.
find_path(LIBEDIT_INCLUDE_DIR histedit.h REQUIRED)
find_library(LIBEDIT_LIBRARY edit REQUIRED)
get_filename_component(WARPSIGHT_LIBEDIT ${LIBEDIT_LIBRARY} REALPATH)

if(WARPSIGHT_STATIC)
  # Not beside the agent, whose folder can be on a program's LD_LIBRARY_PATH.
  set(console_libraries ${WARPSIGHT_AGENT_DIR}/console)
  get_filename_component(source_folder ${LIBEDIT_LIBRARY} DIRECTORY)
  foreach(name libedit.so.0 libncurses.so.6 libtinfo.so.6)
    configure_file(${source_folder}/${name} ${PROJECT_BINARY_DIR}/${console_libraries}/${name} COPYONLY)
  endforeach()
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${console_libraries} DESTINATION ${WARPSIGHT_AGENT_DIR})
  set(WARPSIGHT_LIBEDIT ../${console_libraries}/libedit.so.0)
endif()
